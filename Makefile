# `go test ./...` needs only Go. Each other suite has a target here that installs what it needs.
LINT_VERSION := 2.12.2
LINT := .tools/lint-$(LINT_VERSION)/bin/golangci-lint
TAGS := multinode,netns,shared,interop,scale,xa,chaos,upgrade,faults,security,ldap,oidc,service,administer,openapi,prometheus
NFPM := .tools/nfpm
CONSOLE := broker/internal/frontdoor/console
JS_TOOLS := .tools/console/node_modules/.bin
GOARCH ?= $(shell go env GOARCH)
VERSION ?= 0.0.0+$(shell git log -1 --format=%cd.%h --date=format:%Y%m%d%H%M)
DEB := dist/ferry_$(GOARCH).deb
SHARED ?= ../shared
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
BUILD_FLAGS ?= -trimpath

.PHONY: build test test-race test-multinode test-netns test-faults test-failover test-upgrade test-shared test-interop test-xa test-service test-administer test-openapi test-security test-ldap test-oidc test-prometheus test-console test-packaging compile-packages deb cross bench bench-scale vet lint lint-console format-console chaos chaos-checker soak
.PHONY: tools openapi-generator interop-clients xa-servers ldap-server oidc-provider prometheus js-tools chromium systemd nftables e2fsprogs iproute2 curl jq

build:
	go build ./cmd/ferry

test:
	go test ./...

test-race:
	CGO_ENABLED=1 go test -race -vet=off -tags multinode ./...

# Drains, repairs and failovers among many processes. They need only Go, and would take go test ./... past its 90 s.
test-multinode:
	go test -count=1 -tags multinode ./test/cluster ./test/replication $(MULTINODE)

# Several hosts in network namespaces, with multicast and packet loss. Needs Linux and root.
test-netns: nftables
	go test -count=1 -tags netns ./test/netns

# Frozen and full disks, long partitions, and deep queues under a memory limit. Needs Linux and root.
test-faults: nftables e2fsprogs
	go test -count=1 -parallel 8 -tags faults ./test/faults $(FAULTS)

# Torture, with a host and a disk for each node. Needs Linux and root. Flags: make chaos CHAOS='-seed 7 -kinds kill -rate 500 -go-on'
# To torture another build, such as a release: FERRY_BINARY=/path/to/ferry make chaos
CHAOS ?= -faults 1000
TORTURE := go build ./... && go test -count=1 -timeout 0 -tags chaos -v ./test/chaos -run
chaos: nftables e2fsprogs
	$(TORTURE) TestChaos $(CHAOS)

# The same, with the sync, the receiver's checkpoint and the in-doubt rule disabled in turn. Each must be caught.
chaos-checker: nftables e2fsprogs
	$(TORTURE) TestTheChecker

SOAK ?= 30m
soak: nftables e2fsprogs
	$(TORTURE) TestSoak -soak $(SOAK)

# The active instance of a replicated queue manager is killed, paused and cut off in turn.
test-failover:
	go test -count=1 -tags multinode ./test/replication -run TestNothingIsLost -faults 50

# A rolling upgrade to a build with newer protocols. From a release: make test-upgrade UPGRADE='-from /path/to/ferry'
test-upgrade:
	go test -count=1 -tags multinode,upgrade ./test/replication -run Upgrade $(UPGRADE)

# Scripts written for IBM MQ, unchanged. They fix their ports, so they run in a network namespace with only loopback.
test-shared: iproute2
	go build ./...
	FERRY_SHARED=$(abspath $(SHARED)) go test -count=1 -tags shared -exec "$(abspath test/isolated)" ./test/gateway ./test/corpus

# Ferry against RabbitMQ and NATS, which it installs in .tools. Needs Linux and micromamba. Flags: make bench BENCH=-help
bench:
	go -C test/bench run . -root "$(CURDIR)" $(BENCH)

# A cluster of 250 processes. Needs Linux and root. Flags: make bench-scale SCALE='-members 100'
bench-scale: iproute2
	go build ./...
	go test -tags scale -exec "$(abspath test/isolated)" -run '^$$' -bench Scale -benchtime 1x -timeout 1h ./broker $(SCALE)

# Qpid JMS, Spring, Qpid Proton for Python, rhea, and pymqrest.
test-interop: interop-clients
	go test -count=1 -parallel 2 -tags interop ./test/interop ./test/pymqrest

# PostgreSQL, MariaDB and Narayana. Flags: make test-xa XA='-run Random -seed 7 -crashes 200'
test-xa: xa-servers
	go test -count=1 -parallel 4 -timeout 1h -tags xa ./test/xa $(XA)

# The cluster as one service: full queues, gets through any member, shared definitions, and a full repository that is down.
test-service:
	go test -count=1 -tags service ./test/service $(SERVICE)

# An administrator's everyday tools: plans, the API's resources, saving and moving messages, and events.
test-administer: curl jq
	go test -count=1 -tags administer ./test/administer $(ADMINISTER)

# A Python client that is generated from the API's description, against a secure cluster. Each answer is checked against its schema.
test-openapi: openapi-generator
	go test -count=1 -tags openapi ./test/openapi $(OPENAPI)

# Who may do what, with other OS users among the callers. Needs Linux and root.
test-security: iproute2
	go test -count=1 -tags security ./test/security $(SECURITY)

# Logins against OpenLDAP's slapd.
test-ldap: ldap-server
	go test -count=1 -tags ldap ./test/ldap

# Logins against an OpenID Connect provider on loopback.
test-oidc: oidc-provider
	go test -count=1 -tags oidc ./test/oidc

# The alert rules and the dashboard, with promtool and with a Prometheus that scrapes real nodes.
test-prometheus: prometheus
	go test -count=1 -tags prometheus ./test/prometheus

# The web console, in headless Chromium. It is a module of its own, which keeps chromedp out of the product's.
test-console: lint-console chromium oidc-provider
	go -C test/console test -count=1 ./...

# The scripts' format, lint, and the types in their comments. The API's types are generated from its OpenAPI description.
# The console asks for whole rows, so it can rely on the fields in x-always.
lint-console: js-tools
	$(JS_TOOLS)/prettier --print-width 120 --check '$(CONSOLE)/static/**/*.{js,css}'
	$(JS_TOOLS)/eslint --config .tools/console/eslint.config.mjs $(CONSOLE)/static
	perl -0pe 's/(required: \[\w+\]\s+)?x-always:/required:/g' broker/internal/frontdoor/httpapi/openapi.yaml >.tools/console/openapi.yaml
	$(JS_TOOLS)/openapi-typescript .tools/console/openapi.yaml --default-non-nullable=false --output $(CONSOLE)/openapi.d.ts
	$(JS_TOOLS)/tsc --noEmit --strict --allowJs --checkJs --target esnext --module esnext --moduleResolution bundler --skipLibCheck $$(find $(CONSOLE)/static -name '*.js')

format-console: js-tools
	$(JS_TOOLS)/prettier --print-width 120 --write '$(CONSOLE)/static/**/*.{js,css}'

# Untrimmed, the .deb shares the tests' build cache. Two platforms between them have every file that is built for some
# only; they are not run, so they are not optimised, which halves the time.
compile-packages:
	$(MAKE) deb BUILD_FLAGS=
	$(MAKE) cross BUILD_FLAGS="-gcflags='all=-N -l -dwarf=false'" PLATFORMS='darwin/arm64 windows/amd64'

test-packaging: compile-packages systemd
	test/packaging $(abspath $(DEB))

deb: $(NFPM)
	CGO_ENABLED=0 GOOS=linux GOARCH=$(GOARCH) go build $(BUILD_FLAGS) -o dist/deb/ferry ./cmd/ferry
	for shell in bash zsh; do GOARCH= go run ./cmd/ferry completion $$shell >dist/deb/completion.$$shell; done
	GOARCH=$(GOARCH) VERSION=$(VERSION) $(NFPM) package --config packaging/nfpm.yaml --target $(DEB)

cross:
	set -e; for platform in $(PLATFORMS); do os=$${platform%/*} arch=$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build $(BUILD_FLAGS) -o dist/$$os-$$arch/ ./cmd/ferry; done

vet:
	go vet -tags $(TAGS) ./...
	go -C test/bench vet ./...
	go -C test/console vet ./...

# The linter's cache holds absolute paths, and it reads nolint comments from them, so each checkout needs its own.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache$(CURDIR)
lint: $(LINT)
	$(LINT) run ./...
	cd test/bench && ../../$(LINT) run ./...
	cd test/console && ../../$(LINT) run ./...

# All that the suites need, ahead of time.
tools: curl jq nftables e2fsprogs openapi-generator interop-clients xa-servers ldap-server oidc-provider prometheus js-tools chromium systemd

# Building it takes minutes, so conda-forge's build comes first.
$(LINT):
ifneq ($(shell command -v micromamba),)
	micromamba create --quiet --yes --prefix $(abspath $(@D)/..) --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION)
else
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
endif

$(NFPM):
	GOARCH= GOBIN=$(abspath .tools) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.46.3

# ESLint's configuration finds its imports only beside node_modules.
js-tools:
	test -x $(JS_TOOLS)/eslint || npm install --no-audit --no-fund --prefix .tools/console \
		typescript@5.9 prettier@3.10.3 eslint@10.17.0 @eslint/js@10.0.1 globals@17.15.1 openapi-typescript@7.13.0
	cp test/console/eslint.config.mjs .tools/console/

interop-clients:
	test/interop/install $(abspath .tools/interop)
	test/pymqrest/install $(abspath .tools/pymqrest)

openapi-generator:
	test/openapi/install $(abspath .tools/openapi)

xa-servers:
	test/xa/install $(abspath .tools/xa)

ldap-server:
	test/ldap/install $(abspath .tools/ldap)

oidc-provider:
	test/oidc/install $(abspath .tools/oidc)

prometheus:
	test/prometheus/install $(abspath .tools/prometheus)

chromium:
	command -v chromium >/dev/null || { apt-get update && apt-get install -y --no-install-recommends chromium fonts-dejavu-core; }

systemd:
	command -v systemd-analyze >/dev/null || { apt-get update && apt-get install -y --no-install-recommends systemd; }

nftables: iproute2
	command -v nft >/dev/null || { apt-get update && apt-get install -y nftables; }

e2fsprogs:
	command -v mkfs.ext4 >/dev/null || { apt-get update && apt-get install -y e2fsprogs; }

curl jq:
	command -v $@ >/dev/null || { apt-get update && apt-get install -y --no-install-recommends $@; }

iproute2:
	command -v ip >/dev/null || { apt-get update && apt-get install -y iproute2; }
