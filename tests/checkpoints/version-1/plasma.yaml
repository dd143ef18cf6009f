# The checkpoint beside this is from step 5, on 2 ranks. Neither file may change.
model: plasma
domain: {cells: [5, 4, 3], cell_size: [0.2, 0.2, 0.2]}
time: {steps: 10}
plasma:
  magnetic_field: [0, 0, 0.3]
  species:
    electrons: {temperature: 0.01, per_cell: 1, perturbation: 0.1}
    ions: {charge: 1, mass: 25, drift: [0, 0.1, 0], per_cell: 1}
expect: {digest: "c5ecc00e647c390d"}
