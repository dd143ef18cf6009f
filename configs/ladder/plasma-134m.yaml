# The thermal plasma in 11 GB.
model: plasma
domain:
  cells: [256, 256, 256]
  cell_size: [0.1, 0.1, 0.1]
time:
  steps: 20
plasma:
  species:
    electrons:
      temperature: 0.01
      per_cell: 8
expect:
  digest: "461a956dd7c6b7e3"
