# One queue manager, on loopback. In /usr/share/doc/ferry, reference/configuration.md describes this file, and
# security.md explains how to serve other machines. The name cannot change after the first start.
# To apply a change, run: systemctl reload ferry

name = "QM1"
data = "/var/lib/ferry"

# The package has made this user's token, admin.token, which only root can read. `sudo ferry status` uses it.
user "admin" {
  role   = "admin"
  tokens = [file("admin.hash")]
}

# Each application needs a user and a grant. `ferry token` prints a token for the application, and its hash for this file.
#
# user "shop" {
#   role   = "application"
#   tokens = ["sha256:..."]
# }
#
# grant {
#   users  = ["shop"]
#   queues = ["ORDERS.**"]
#   allow  = ["put", "get"]
# }
