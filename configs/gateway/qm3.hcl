# The gateway: a partial repository that takes QM4's messages into the cluster. qm4.hcl describes the whole example.

name   = "QM3"
listen = env("QM3_ADDRESS", "127.0.0.1:1416")
http   = env("FERRY_HTTP", "127.0.0.1:9082")
amqp   = env("FERRY_AMQP", "127.0.0.1:5674")
data   = env("FERRY_DATA", null)

cluster "SALES" {
  role  = "partial"
  seeds = [env("QM1_ADDRESS", "127.0.0.1:1414"), env("QM2_ADDRESS", "127.0.0.1:1415")]
}

# A blank queue-manager alias: the cluster chooses a member for each message that is addressed to it.
queue "ANYWHERE" {
  type = "remote"
}

channel "QM4.QM3" {
  type = "RCVR"
}
