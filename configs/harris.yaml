# A Harris sheet of pairs, held for 20 inverse gyrofrequencies. Its pressure, 2 n T, is the field's
# outside it, B^2 / 2, and the drift, 2 T / B over the width, carries the field's current. The domain
# is too short along y for the sheet to tear. It lies off the middle, so equal blocks are unbalanced.
model: plasma
domain:
  cells: [192, 32, 1]
  lower: [-5, 0, 0]
  cell_size: [0.1, 0.1, 1]
  boundary: [reflect, periodic, periodic]
time:
  steps: 1500
plasma:
  species:
    electrons:
      temperature: 0.01
      drift: [0, 0, -0.1]
      per_cell: 64
      profile: {x: {shape: sech2, center: 0, width: 1}}
    positrons:
      charge: 1
      temperature: 0.01
      drift: [0, 0, 0.1]
      per_cell: 64
      profile: {x: {shape: sech2, center: 0, width: 1}}
  magnetic_profiles:
    sheet:
      field: [0, 0.2, 0]
      profile: {x: {shape: tanh, center: 0, width: 1}}
expect:
  sheet_width: {value: 1, tolerance: 0.05}
  energy_drift: {value: 0, tolerance: 0.001}
  digest: "61c305381d540e7e"
