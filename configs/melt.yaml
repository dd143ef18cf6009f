# The Lennard-Jones melt, the usual benchmark of molecular dynamics: an fcc crystal of 32,000 atoms
# that starts too hot to last.
model: md
domain:
  cells: [20, 20, 20]
time:
  steps: 200
  dt: 0.005
md:
  density: 0.8442
  temperature: 1.44
  cutoff: 2.5
  skin: 0.5
expect:
  digest: "359134ed2526e4c7"
