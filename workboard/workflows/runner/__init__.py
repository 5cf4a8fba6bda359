"""`workboard run`, which claims work and runs headless agents on it.

`start` puts a runner together, `loop` fills its slots, and a `job` is one agent. Work comes from `rows` or `issues`.
"""
