# Stock prices in a publish/subscribe hierarchy: EXCHANGE is the parent, and BRANCH its child. Start both, then:
#
#   echo 142.50 | ferry pub stocks/NewYork/InformationTechnology/IBM --retain
#   ferry sub 'stocks/*/*/IBM' --by-char --topics --url 127.0.0.1:9081
#
# The subscriber gets the retained price at once, and each later price as it is published.

name   = "EXCHANGE"
listen = env("EXCHANGE_ADDRESS", "127.0.0.1:1414")
http   = env("FERRY_HTTP", "127.0.0.1:9080")
amqp   = env("FERRY_AMQP", "127.0.0.1:5672")
data   = env("FERRY_DATA", null)

topic "STOCKS" {
  topic_string       = "stocks"
  default_persistent = "YES"
}

# This subscription collects every price on a managed queue. Read it with: ferry sub --durable audit
subscription "audit" {
  topic        = "STOCKS"
  topic_string = "#"
}

queue "BRANCH" {
  usage     = "XMITQ"
  max_depth = 1000000
}

channel "EXCHANGE.BRANCH" {
  type                 = "SDR"
  conname              = env("BRANCH_ADDRESS", "127.0.0.1:1415")
  transmission_queue   = "BRANCH"
  short_retry_interval = 1
}

channel "BRANCH.EXCHANGE" {
  type = "RCVR"
}
