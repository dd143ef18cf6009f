# A cloud that swings through the middle of a trap, and through the blocks on its way.
model: trap
domain:
  cells: [32, 32, 32]
  lower: [-1, -1, -1]
  upper: [1, 1, 1]
time:
  steps: 100
particles:
  count: 1e5
  distribution: box
  lower: [0.1, 0.2, 0.3]
  upper: [0.5, 0.6, 0.9]
trap:
  period: 5
