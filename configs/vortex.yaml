# Hot, heavy particles in Taylor-Green vortices. They are flung out of the cores, gather in sheets
# between them, and warm the fluid there.
model: flow
domain:
  cells: [48, 48, 48]
  upper: [1, 1, 1]
time:
  steps: 200
  dt: 0.01
particles:
  count: 5e5
flow:
  field: taylor-green
  speed: 1
  response_time: 0.08       # a Stokes number of 0.5
  gravity: [0, 0, -2]       # they settle through the layers of vortices
  diffusivity: 1e-3
  thermal_time: 1
  particle_temperature: 1
  fluid_temperature: 0
expect:
  digest: "65ddf033c703f49e"
