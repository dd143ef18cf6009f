# The checkpoint beside this is from step 5, on 2 ranks. It may not change, nor may the problem.
model: md
domain: {cells: [3, 3, 2], boundary: [periodic, periodic, reflect]}
time: {steps: 10, dt: 0.01}
md: {density: 0.8, temperature: 3, cutoff: 2.5}
expect: {digest: "9cc38e017317606f"}
