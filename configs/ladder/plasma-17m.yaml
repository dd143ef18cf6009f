# The thermal plasma in 1.5 GB.
model: plasma
domain:
  cells: [128, 128, 128]
  cell_size: [0.1, 0.1, 0.1]
time:
  steps: 20
plasma:
  species:
    electrons:
      temperature: 0.01
      per_cell: 8
expect:
  digest: "0e461555adf8a6be"
