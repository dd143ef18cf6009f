# Warm electrons at rest over a neutralising background: the usual benchmark of particle-in-cell
# codes. A cell is one Debye length.
model: plasma
domain:
  cells: [64, 64, 64]
  cell_size: [0.1, 0.1, 0.1]
time:
  steps: 200
plasma:
  species:
    electrons:
      temperature: 0.01     # a thermal momentum of 0.1 mc
      per_cell: 8
expect:
  energy_drift: {value: 0, tolerance: 0.001}
  digest: "5a281b1a505fafb0"
