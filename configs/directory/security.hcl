# Only the queue manager SHOP may use its channel, and only to put to the queues of orders.

channel_auth_record {
  profile     = "SHOP.*"
  type        = "ADDRESSMAP"
  address     = "*"
  user_source = "NOACCESS"
}

channel_auth_record {
  profile       = "SHOP.*"
  type          = "QMGRMAP"
  queue_manager = "SHOP"
  agent_user    = "shop"
}

authority_record {
  object_type = "QUEUE"
  profile     = "ORDERS.*"
  principal   = "shop"
  rights      = ["PUT", "SETALL"]
}
