# The checkpoint beside this is from step 5, on 2 ranks. Neither file may change.
model: prk
domain: {cells: [8, 8, 1]}
time: {steps: 10}
particles: {count: 40}
prk: {k: 1, m: 2, rho: 0.9}
expect: {digest: "f95c00c48671d28f"}
