# Three members as a StatefulSet, with TLS and users. Each is a full repository, and hosts ORDERS. Applications connect to
# the service ferry-clients, and may reach any member.
#
# No Kubernetes has run this file. Ferry's tests run its configuration, command, probes and hooks in network namespaces.
# It needs Kubernetes 1.28 or later, for the label that gives a pod's index.
#
# Build the image with the Dockerfile, push it, and put its name below. Then, for the namespace default:
#
#   ferry tls init
#   for n in 0 1 2; do
#     ferry tls node QM$n --full --host ferry-clients,ferry-$n.ferry,ferry-$n.ferry.default.svc
#   done
#   kubectl create secret generic ferry-tls --from-file=tls/ca.pem --from-file=tls/gossip.keys \
#     $(for f in tls/QM?.*; do echo --from-file=$f; done)
#   ferry token    # once for each of the users admin and orders
#   kubectl create secret generic ferry-users --from-literal=admin.token=ferry_... \
#     --from-literal=admin.hash=sha256:... --from-literal=orders.hash=sha256:...
#   kubectl apply -f ferry.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: ferry
data:
  node.hcl: |
    name      = "QM${env("POD_INDEX")}"
    data      = "/var/lib/ferry/data"
    listen    = "0.0.0.0:1414"
    advertise = "${env("POD_NAME")}.ferry.${env("POD_NAMESPACE")}.svc:1414"
    http      = "0.0.0.0:9080"
    amqp      = "0.0.0.0:5671"

    http_hosts = ["ferry-clients", "${env("POD_NAME")}.ferry"]

    tls {
      directory = "/etc/ferry/tls"
    }

    user "admin" {
      role   = "admin"
      tokens = [file("/etc/ferry/users/admin.hash")]
    }

    user "orders" {
      role   = "application"
      tokens = [file("/etc/ferry/users/orders.hash")]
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
      seeds = ["ferry:1414"] # The headless service has an address for each member.
    }

    queue "ORDERS" {
      cluster            = "SALES"
      cluster_use_queue  = "ANY"
      default_bind       = "NOTFIXED"
      default_persistent = true
    }
  # A drain lasts across restarts, so the next start ends it. A suspension by an operator is left as it is.
  before-stop.sh: |
    export FERRY_TOKEN="$(cat /etc/ferry/users/admin.token)"
    if ! echo "DISPLAY CLUSQMGR(QM$POD_INDEX) SUSPEND" | ferry mqsc | grep -q 'SUSPEND(YES)'; then
      touch /var/lib/ferry/resume-at-start
    fi
    ferry drain --ignore-unreachable --timeout 90s
  after-start.sh: |
    export FERRY_TOKEN="$(cat /etc/ferry/users/admin.token)"
    while [ -e /var/lib/ferry/resume-at-start ]; do
      if ferry resume; then rm /var/lib/ferry/resume-at-start; else sleep 1; fi
    done
---
# Members find each other by this name, so it lists them before they are ready.
apiVersion: v1
kind: Service
metadata:
  name: ferry
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: ferry
  ports:
    - {name: members, port: 1414}
    - {name: gossip, port: 1414, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata:
  name: ferry-clients
spec:
  selector:
    app: ferry
  ports:
    - {name: amqps, port: 5671}
    - {name: https, port: 9080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ferry
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: ferry
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ferry
spec:
  serviceName: ferry
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: ferry
  template:
    metadata:
      labels:
        app: ferry
    spec:
      # This allows for the drain. What it has not moved by then stays on the volume until the member returns.
      terminationGracePeriodSeconds: 150
      # Otherwise the services' names would add variables that start with FERRY_.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1414
        fsGroup: 1414
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: ferry
          image: ferry
          args: [serve, --config, /etc/ferry/config/node.hcl]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_INDEX, valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}}
            - {name: FERRY_URL, value: "https://localhost:9080"}
            - {name: FERRY_CA, value: /etc/ferry/tls/ca.pem}
          ports:
            - {name: members, containerPort: 1414}
            - {name: gossip, containerPort: 1414, protocol: UDP}
            - {name: amqps, containerPort: 5671}
            - {name: https, containerPort: 9080}
          startupProbe:
            httpGet: {scheme: HTTPS, port: 9080, path: /healthz}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 9080, path: /healthz}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 9080, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            postStart:
              exec:
                command: [sh, /etc/ferry/config/after-start.sh]
            preStop:
              exec:
                command: [sh, /etc/ferry/config/before-stop.sh]
          volumeMounts:
            - {name: data, mountPath: /var/lib/ferry}
            - {name: config, mountPath: /etc/ferry/config}
            - {name: tls, mountPath: /etc/ferry/tls}
            - {name: users, mountPath: /etc/ferry/users}
      volumes:
        - {name: config, configMap: {name: ferry}}
        - {name: tls, secret: {secretName: ferry-tls, defaultMode: 0440}}
        - {name: users, secret: {secretName: ferry-users, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
