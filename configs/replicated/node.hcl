# One queue manager as three instances, here on one machine. Start each instance, and then initialise the group:
#
#   FERRY_INSTANCE=a FERRY_PORT=1414 FERRY_HTTP_PORT=9080 FERRY_AMQP_PORT=5672 ferry serve --config node.hcl &
#   FERRY_INSTANCE=b FERRY_PORT=1415 FERRY_HTTP_PORT=9081 FERRY_AMQP_PORT=5673 ferry serve --config node.hcl &
#   FERRY_INSTANCE=c FERRY_PORT=1416 FERRY_HTTP_PORT=9082 FERRY_AMQP_PORT=5674 ferry serve --config node.hcl &
#   ferry replication init
#
#   export FERRY_URL=127.0.0.1:9080,127.0.0.1:9081,127.0.0.1:9082
#   echo hello | ferry put ORDERS
#   kill -9 %1
#   ferry get ORDERS

name   = "QM1"
data   = env("FERRY_DATA", "ferry-data/${env("FERRY_INSTANCE", "a")}")
listen = "127.0.0.1:${env("FERRY_PORT", 1414)}"
http   = "127.0.0.1:${env("FERRY_HTTP_PORT", 9080)}"
amqp   = "127.0.0.1:${env("FERRY_AMQP_PORT", 5672)}"

replication {
  instance = env("FERRY_INSTANCE", "a")
  instances = {
    a = env("FERRY_A", "127.0.0.1:1414")
    b = env("FERRY_B", "127.0.0.1:1415")
    c = env("FERRY_C", "127.0.0.1:1416")
  }
}

# These turn on what `ferry events` prints.
queue_manager {
  performance_events   = true
  channel_events       = "ENABLED"
  authority_events     = true
  tls_events           = true
  configuration_events = true
}

queue "ORDERS" {
  default_persistent = true
  depth_high_events  = true
  depth_low_events   = true
}
