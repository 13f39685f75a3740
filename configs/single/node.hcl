# One queue manager, on loopback.
#
#   ferry serve --config configs/single/node.hcl
#   echo hello | ferry put ORDERS
#   ferry get ORDERS

name      = "QM1"
data      = env("FERRY_DATA", null) # The default is ferry-data/QM1 in the working directory.
listen    = env("FERRY_LISTEN", "127.0.0.1:1414")
http      = env("FERRY_HTTP", "127.0.0.1:9080")
amqp      = env("FERRY_AMQP", "127.0.0.1:5672")
log_level = "info"

# Scripts run after the blocks below, and may be used in place of them.
mqsc = ["invoices.mqsc"]

queue_manager {
  description = "A single node"

  # These turn on what `ferry events` prints.
  performance_events   = true
  channel_events       = "ENABLED"
  authority_events     = true
  tls_events           = true
  configuration_events = true
}

queue "ORDERS" {
  max_depth          = 100000
  default_persistent = true
  depth_high_events  = true
  depth_low_events   = true
}

queue "ORDERS.URGENT" {
  type               = "alias"
  target             = "ORDERS"
  default_priority   = 9
  default_persistent = true
}
