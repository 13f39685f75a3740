//go:build netns && linux

package netns_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/ferrymq/ferry/internal/transport/certs"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/netlab"
	"github.com/ferrymq/ferry/test/testwait"
)

// This file does a kubelet's part for configs/kubernetes/ferry.yaml. Each pod is a host with its own /etc/hosts, and its
// volumes are directories.

type probe struct {
	HTTPGet struct {
		Scheme, Path string
		Port         int
	} `yaml:"httpGet"`
}

type hook struct{ Exec struct{ Command []string } }

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef struct {
				FieldPath string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Startup   probe `yaml:"startupProbe"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Lifecycle struct {
		PostStart hook `yaml:"postStart"`
		PreStop   hook `yaml:"preStop"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type manifest struct {
	Kind string
	Data map[string]string
	Spec struct {
		Replicas int
		Service  string `yaml:"serviceName"`
		Template struct {
			Spec struct{ Containers []container }
		}
	}
}

func readManifests(t *testing.T) map[string]manifest {
	file, err := os.Open("../../configs/kubernetes/ferry.yaml")
	ferrytest.Must(t, err)
	defer file.Close()
	byKind := make(map[string]manifest)
	for decoder := yaml.NewDecoder(file); ; {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return byKind
		}
		ferrytest.Must(t, err)
		byKind[m.Kind] = m
	}
}

type pod struct {
	*ferrytest.Node
	t         *testing.T
	host      netlab.Host
	container container
	paths     *strings.Replacer // From the container's paths to the volumes' directories.
}

// newPods prepares the StatefulSet's pods, and starts none.
func newPods(t *testing.T) []*pod {
	manifests := readManifests(t)
	set := manifests["StatefulSet"].Spec
	hosts := netlab.New(t).Bridge(set.Replicas)

	names := "127.0.0.1 localhost\n"
	for i, h := range hosts {
		names += fmt.Sprintf("%s %[2]s ferry-%d.%[2]s.default.svc\n", h.Address, set.Service, i)
	}
	etc := writeVolume(t, map[string]string{"hosts": names, "resolv.conf": "nameserver 127.0.0.1\n"})
	withNames := fmt.Sprintf(`mount --bind %[1]s/hosts /etc/hosts && mount --bind %[1]s/resolv.conf /etc/resolv.conf && exec "$@"`, etc)

	ca := ferrytest.NewCertAuthority(t)
	secret := make(map[string]string)
	for i := range hosts {
		files := ca.Issue(certs.Request{Name: fmt.Sprint("QM", i), QMgr: true, Full: true, Hosts: []string{"ferry-clients"}})
		for _, path := range []string{files.CA, files.Certificate, files.Key, filepath.Join(ca.Dir, "gossip.keys")} {
			content, err := os.ReadFile(path)
			ferrytest.Must(t, err)
			secret[filepath.Base(path)] = string(content)
		}
	}
	token, hash := newToken(t)
	_, otherHash := newToken(t)
	users := map[string]string{"admin.token": token, "admin.hash": hash, "orders.hash": otherHash}

	pods := make([]*pod, len(hosts))
	for i, h := range hosts {
		p := &pod{Node: ferrytest.NewNode(t, fmt.Sprint("QM", i)), t: t, host: h, container: set.Template.Spec.Containers[0]}
		p.mount(map[string]map[string]string{"config": manifests["ConfigMap"].Data, "tls": secret, "users": users})
		p.Wrapper = append(h.Wrapper(), "unshare", "--mount", "sh", "-c", withNames, "sh")
		p.HTTPPort, p.Login = p.container.Readiness.HTTPGet.Port, ferrytest.Login{CA: filepath.Join(ca.Dir, "ca.pem"), Token: token}
		p.Args = p.inVolumes(p.container.Args[1:]) // Start gives the first, which is serve.
		fields := map[string]string{
			"metadata.name": fmt.Sprint("ferry-", i), "metadata.namespace": "default", "metadata.labels['apps.kubernetes.io/pod-index']": fmt.Sprint(i),
		}
		for _, e := range p.container.Env {
			p.Env = append(p.Env, e.Name+"="+p.paths.Replace(e.Value)+fields[e.ValueFrom.FieldRef.FieldPath])
		}
		pods[i] = p
	}
	return pods
}

func newToken(t *testing.T) (token, hash string) {
	output, err := exec.Command(ferrytest.Binary(), "token").Output()
	ferrytest.Must(t, err)
	made := regexp.MustCompile(`(?s)FERRY_TOKEN=(\S+).*"(.+)"`).FindStringSubmatch(string(output))
	return made[1], made[2]
}

func writeVolume(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		ferrytest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o440))
	}
	return dir
}

func (p *pod) mount(volumes map[string]map[string]string) {
	var pairs []string
	dirs := make(map[string]string)
	for _, m := range p.container.Mounts {
		dirs[m.Name] = p.t.TempDir()
		pairs = append(pairs, m.Path, dirs[m.Name])
	}
	p.paths = strings.NewReplacer(pairs...)
	for volume, files := range volumes {
		for name, content := range files {
			ferrytest.Must(p.t, os.WriteFile(filepath.Join(dirs[volume], name), []byte(p.paths.Replace(content)), 0o440))
		}
	}
}

func (p *pod) inVolumes(args []string) (replaced []string) {
	for _, arg := range args {
		replaced = append(replaced, p.paths.Replace(arg))
	}
	return replaced
}

// start runs the container and its postStart hook, and checks its probes.
func (p *pod) start() {
	p.t.Helper()
	p.Start()
	p.runHook(p.container.Lifecycle.PostStart)
	web := http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, // As a kubelet's probes do.
		DisableKeepAlives: true,
		DialContext:       func(_ context.Context, _, address string) (net.Conn, error) { return p.host.Dial(address), nil },
	}}
	for _, probe := range []probe{p.container.Startup, p.container.Liveness, p.container.Readiness} {
		get := probe.HTTPGet
		response, err := web.Get(fmt.Sprintf("%s://%s:%d%s", strings.ToLower(get.Scheme), p.host.Address, get.Port, get.Path))
		ferrytest.Must(p.t, err)
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			p.t.Fatalf("%s answers the probe %s with %s", p.Name, get.Path, response.Status)
		}
	}
}

func (p *pod) stop() {
	p.t.Helper()
	p.runHook(p.container.Lifecycle.PreStop)
	p.Stop()
}

func (p *pod) runHook(h hook) {
	p.t.Helper()
	bin := p.t.TempDir()
	ferrytest.Must(p.t, os.Symlink(ferrytest.Binary(), filepath.Join(bin, "ferry")))
	line := slices.Concat(p.Wrapper, p.inVolumes(h.Exec.Command))
	cmd := exec.CommandContext(testwait.Context(p.t), line[0], line[1:]...)
	cmd.Env = append([]string{"PATH=" + bin + ":" + os.Getenv("PATH")}, p.Env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%s on %s: %v\n%s", h.Exec.Command, p.Name, err, output)
	}
}
