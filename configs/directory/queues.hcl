queue "BACKOUT" {
  like        = "SYSTEM.DEAD.LETTER.QUEUE"
  description = "Orders that keep failing"
}

# At the next reload, a change to this block also reaches the queues that are like it.
queue "ORDERS.NEW" {
  description       = "Orders (${local.stage})"
  max_depth         = local.depth
  backout_threshold = 5
  backout_queue     = "BACKOUT"
}

queue "ORDERS.PAID" {
  like = "ORDERS.NEW"
}

queue "ORDERS.ARCHIVE" {
  like      = "ORDERS.NEW"
  max_depth = local.depth * 10
}

channel "SHOP.QM1" {
  type = "RCVR"
}
