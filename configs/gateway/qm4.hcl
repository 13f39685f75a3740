# A queue manager outside the cluster. Messages put to NEW.ORDERS here go to QM1 and QM2 in turn.
#
#                  +--> QM1
#   QM4 --> QM3 ---+
#                  +--> QM2
#
# Run `ferry serve --config` on each of the four files, in any order, and then:
#
#   seq 10 | ferry put NEW.ORDERS --url 127.0.0.1:9083
#   ferry browse ORDERS --url 127.0.0.1:9080
#   ferry browse ORDERS --url 127.0.0.1:9081

name   = "QM4"
listen = env("QM4_ADDRESS", "127.0.0.1:1417")
http   = env("FERRY_HTTP", "127.0.0.1:9083")
amqp   = env("FERRY_AMQP", "127.0.0.1:5675")
data   = env("FERRY_DATA", null)

queue "NEW.ORDERS" {
  type                 = "remote"
  remote_name          = "ORDERS"
  remote_queue_manager = "ANYWHERE"
  transmission_queue   = "QM3"
}

queue "QM3" {
  usage = "XMITQ"
}

channel "QM4.QM3" {
  type               = "SDR"
  connection_name    = env("QM3_ADDRESS", "127.0.0.1:1416")
  transmission_queue = "QM3"
}
