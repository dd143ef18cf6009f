# A crystal of 16,384 atoms melts into a droplet, off centre in its vapour. Compare the imbalance
# with --set balance.enabled=false.
model: md
domain:
  cells: [48, 48, 48]
time:
  steps: 500
  dt: 0.005
md:
  density: 0.8442
  temperature: 1.44
  cutoff: 2.5
  droplet:
    lower: [6, 6, 6]
    upper: [22, 22, 22]
    vapor_spacing: 3
expect:
  digest: "d14a944b080c0926"
