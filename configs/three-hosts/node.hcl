# Three hosts, each a full repository with an instance of ORDERS. Puts on any host are spread over all three,
# and the cluster's directory can still change with one host down. All traffic is encrypted, and every user logs in.
#
# Run this once, on your own machine:
#
#   ferry tls init
#   for n in 1 2 3; do ferry tls node QM$n --full --host mq$n; done
#   ferry password    # for FERRY_ADMIN_HASH
#   ferry token       # its hash is FERRY_ORDERS_HASH
#
# Every host runs this same file, with the TLS files that `ferry tls node` listed for it. Start them in any order:
#
#   FERRY_NAME=QM1 FERRY_HOST=mq1 FERRY_SEEDS=mq1:1414,mq2:1414,mq3:1414 ferry serve --config node.hcl

name      = env("FERRY_NAME")
data      = env("FERRY_DATA", "/var/lib/ferry")
listen    = "0.0.0.0:${env("FERRY_PORT", 1414)}"
advertise = "${env("FERRY_HOST")}:${env("FERRY_PORT", 1414)}"
http      = "0.0.0.0:${env("FERRY_HTTP_PORT", 9080)}"
amqp      = "0.0.0.0:${env("FERRY_AMQP_PORT", 5671)}"

tls {
  directory = env("FERRY_TLS", "tls")
}

user "admin" {
  role     = "admin"
  password = env("FERRY_ADMIN_HASH")
}

user "orders" {
  role   = "application"
  tokens = [env("FERRY_ORDERS_HASH", null)]
}

grant {
  users  = ["orders"]
  queues = ["ORDERS"]
  allow  = ["put", "get"]
}

# These turn on what `ferry events` prints.
queue_manager {
  performance_events   = true
  channel_events       = "ENABLED"
  authority_events     = true
  tls_events           = true
  configuration_events = true
}

cluster "SALES" {
  role  = "full"
  seeds = env("FERRY_SEEDS")
}

queue "ORDERS" {
  cluster            = "SALES"
  cluster_use_queue  = "ANY"
  default_bind       = "NOTFIXED"
  default_persistent = true
  depth_high_events  = true
  depth_low_events   = true
}
