# The target problem: the thermal plasma on 10,000 nodes of 4 GPUs, in about half of each GPU's 80 GB.
# It has never been run, so it has no digest. See it with: godwit check THIS --ranks 40000
model: plasma
domain:
  cells: [12800, 12800, 12800]
  cell_size: [0.1, 0.1, 0.1]
time:
  steps: 200
plasma:
  species:
    electrons:
      temperature: 0.01
      per_cell: 8
expect:
  energy_drift: {value: 0, tolerance: 0.001}
