# The checkpoint beside this is from step 5, on 2 ranks. Neither file may change.
model: drift
domain: {cells: [5, 4, 3], boundary: [periodic, reflect, absorb]}
time: {steps: 10, dt: 0.2}
particles: {count: 40}
expect: {digest: "da449d6fc3757d77"}
