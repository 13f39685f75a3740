# The child in the hierarchy. exchange.hcl describes the whole example.

name   = "BRANCH"
listen = env("BRANCH_ADDRESS", "127.0.0.1:1415")
http   = env("FERRY_HTTP", "127.0.0.1:9081")
amqp   = env("FERRY_AMQP", "127.0.0.1:5673")
data   = env("FERRY_DATA", null)

queue_manager {
  parent = "EXCHANGE"
}

# An application can get the London prices from this queue, without subscribing.
queue "LONDON" {}

subscription "london" {
  topic_string = "stocks/London/#"
  destination  = "LONDON"
}

queue "EXCHANGE" {
  usage     = "XMITQ"
  max_depth = 1000000
}

channel "BRANCH.EXCHANGE" {
  type                 = "SDR"
  conname              = env("EXCHANGE_ADDRESS", "127.0.0.1:1414")
  transmission_queue   = "EXCHANGE"
  short_retry_interval = 1
}

channel "EXCHANGE.BRANCH" {
  type = "RCVR"
}
