# Two equal cold beams, at the wavelength that grows fastest: k v = 0.612.
model: plasma
domain:
  cells: [64, 1, 1]
  upper: [0.5133321329395087, 1, 1]     # 2 pi v / 0.612
time:
  steps: 6000
  dt: 0.0075
plasma:
  species:
    left: {density: 0.5, drift: [-0.05, 0, 0], per_cell: 256, perturbation: 1e-6}
    right: {density: 0.5, drift: [0.05, 0, 0], per_cell: 256, perturbation: 1e-6}
expect:
  growth_rate: {value: 0.354, tolerance: 0.05}
  digest: "846f4f2e725e8adc"
