# A clump that travels down a long, thin box. The cuts travel with it; compare the rate and the
# imbalance with --set balance.enabled=false.
model: drift
domain:
  cells: [1024, 2, 2]
time:
  steps: 600
particles:
  count: 1e6
  distribution: box
  lower: [0, 0, 0]
  upper: [100, 2, 2]
drift:
  velocity: [0.5, 0, 0]
  speed: 0.02
expect:
  digest: "6434896cb668008a"
