# A full repository, with one of the two instances of ORDERS. qm4.hcl describes the whole example.

name   = "QM1"
listen = env("QM1_ADDRESS", "127.0.0.1:1414")
http   = env("FERRY_HTTP", "127.0.0.1:9080")
amqp   = env("FERRY_AMQP", "127.0.0.1:5672")
data   = env("FERRY_DATA", null)

cluster "SALES" {
  role  = "full"
  seeds = [env("QM1_ADDRESS", "127.0.0.1:1414"), env("QM2_ADDRESS", "127.0.0.1:1415")]
}

queue "ORDERS" {
  cluster      = "SALES"
  default_bind = "NOTFIXED"
}
