# One queue manager, on loopback. In /usr/share/doc/ferry, reference/configuration.md describes this file, and
# security.md explains how to serve other machines. The name cannot change after the first start.
# To apply a change, run: systemctl reload ferry

name = "QM1"
data = "/var/lib/ferry"
