# One queue manager from a directory of files, with locals, like and security records:
#
#   ferry serve --config configs/directory
#   STAGE=production ferry validate configs/directory

name   = "QM1"
data   = env("FERRY_DATA", null)
listen = env("FERRY_LISTEN", null)
http   = env("FERRY_HTTP", null)
amqp   = env("FERRY_AMQP", null)

# Every file of the directory can use these.
locals {
  stage  = env("STAGE", "test")
  depths = { test = 1000, production = 500000 }
  depth  = local.depths[local.stage]
}
