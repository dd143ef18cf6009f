# Landau damping of a Langmuir wave with k = 0.5 per Debye length, until t = 15.
model: plasma
domain:
  cells: [32, 1, 1]
  upper: [0.25132741228718347, 1, 1]    # one wavelength: 4 pi Debye lengths of 0.02
time:
  steps: 2000
  dt: 0.0075
plasma:
  species:
    electrons:
      temperature: 4e-4
      per_cell: 8192
      quiet: true
      perturbation: 0.01
expect:
  damping_rate: {value: 0.1534, tolerance: 0.05}
  frequency: {value: 1.4157, tolerance: 0.02}
  digest: "266371ac52c123c4"
