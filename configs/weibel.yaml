# Weibel's instability: electrons that are 25 times hotter along y than along x grow a magnetic
# field. The domain is one wavelength, with the k that grows fastest, 1.5.
model: plasma
domain:
  cells: [64, 1, 1]
  upper: [4.1887902047863905, 1, 1]
time:
  steps: 3600
plasma:
  species:
    electrons:
      temperature: [4e-4, 0.01, 4e-4]
      per_cell: 256
      quiet: true
  wave_field: [0, 1e-6, 0]    # the seed
expect:
  growth_rate: {value: 0.0687, tolerance: 0.05}
  digest: "689032fa890eb080"
