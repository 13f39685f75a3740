# A queue manager that starts a program when orders arrive, and runs a dead-letter handler.
#
#   ferry serve --config configs/triggered/node.hcl
#   echo "two anchors" | ferry put ORDERS
#   ferry get INVOICES --wait 5s --count 1

name   = "QM1"
data   = env("FERRY_DATA", null)
listen = env("FERRY_LISTEN", "127.0.0.1:1414")
http   = env("FERRY_HTTP", "127.0.0.1:9080")
amqp   = env("FERRY_AMQP", "127.0.0.1:5672")

queue "ORDERS" {
  trigger          = true
  initiation_queue = "SYSTEM.DEFAULT.INITIATION.QUEUE"
  process          = "INVOICE"
}

queue "INVOICES" {}

queue "PARKED" {}

process "INVOICE" {
  application_id = "invoice.sh"
}

trigger_monitor {}

# The node starts no other program, whatever an administrator defines.
allow_program {
  command = ["./invoice.sh"]
}

dead_letter_handler {
  rules = "dlq.rules"
}
