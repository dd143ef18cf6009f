# A cold, magnetised pair plasma runs into a wall at 0.99 c, and a shock travels back through it.
# The expected values are those of the Rankine-Hugoniot conditions. Nothing flows in, so the plasma
# ends up in half of the domain.
model: plasma
domain:
  cells: [2048, 1, 1]
  cell_size: [0.25, 1, 1]
  boundary: [[reflect, absorb], periodic, periodic]
time:
  steps: 1300
  dt: 0.2
plasma:
  species:
    electrons: {drift: [-0.99, 0, 0], temperature: 1e-4, per_cell: 16}
    positrons: {charge: 1, drift: [-0.99, 0, 0], temperature: 1e-4, per_cell: 16}
  magnetic_field: [0, 0, 3]
  electric_field: [0, -2.97, 0]    # -v x B, so that the flow feels no force
expect:
  density_jump: {value: 2.368, tolerance: 0.02}
  shock_speed: {value: 0.724, tolerance: 0.02}
  digest: "aaa4d0cb636a9e49"
