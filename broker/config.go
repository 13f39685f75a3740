package broker

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/config"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// The defaults of Config.
const (
	DefaultName   = "QM1"
	DefaultListen = "127.0.0.1:1414"
	DefaultHTTP   = "127.0.0.1:9080"
	DefaultAMQP   = "127.0.0.1:5672"
)

// Config describes one queue manager. The zero value is QM1, on loopback, with its data in ferry-data/QM1.
type Config struct {
	Name string
	// DataDir holds everything durable, and is made if need be. Unset, it is ferry-data/NAME.
	DataDir string
	// Listen is the address ("host:port") for other queue managers. Port 0 picks a free one, here and in HTTP.
	Listen string
	// Advertise is the address by which they reach it, where a cluster receiver's CONNAME does not say.
	// Unset, it is Listen, with this machine's host name in place of 0.0.0.0.
	Advertise string
	// HTTP is the address for applications and administrators.
	HTTP string
	// AMQP is the address for AMQP 1.0 clients, or "off". Unset, it is DefaultAMQP, or a free port if Listen has one.
	// A queue manager that has a Listen of its own and finds DefaultAMQP taken warns, and serves no AMQP.
	AMQP string
	// AMQPAdvertise is the address to which other members and instances send AMQP clients.
	// Unset, it is AMQP, with the host of Advertise in place of 0.0.0.0.
	AMQPAdvertise string
	// HTTPHosts are further host names by which HTTP clients may come. IP addresses and localhost always may,
	// and beyond loopback so may this machine's name and the advertised one.
	HTTPHosts []string
	// Insecure allows addresses beyond loopback without TLS and users, where anybody who can connect may do anything.
	// Without it, on Linux, a port that asks for no login serves only this process's OS user, root, and the file's os_users.
	Insecure bool
	// NoRemoteAdmin refuses the administration that other queue managers relay. Their questions are still answered.
	NoRemoteAdmin bool
	// NoSharedDefinitions keeps the queue manager from making instances of its clusters' shared definitions. So does NoRemoteAdmin.
	NoSharedDefinitions bool
	// TraceHistory is how many puts and removals are remembered for tracing. Unset, it is 131,072; below zero, none.
	TraceHistory int
	// Cluster tunes the timings of the cluster repositories.
	Cluster repository.Settings
	// Logger takes the log. Unset, the log goes to standard error at LogLevel; with that unset too, there is none.
	Logger   hclog.Logger
	LogLevel hclog.Level

	file *config.File // Set by ReadConfig. Its default is an empty one, without a path, which allows and runs nothing.
}

func (c Config) withDefaults() Config {
	c.Name = cmp.Or(c.Name, DefaultName)
	c.DataDir = cmp.Or(c.DataDir, filepath.Join("ferry-data", c.Name))
	c.Listen = cmp.Or(c.Listen, DefaultListen)
	c.file = cmp.Or(c.file, new(config.File))
	if c.Logger == nil {
		c.Logger = hclog.New(&hclog.LoggerOptions{Level: cmp.Or(c.LogLevel, hclog.Off)})
	}
	return c
}

// Check reports what Start would refuse in the configuration itself. It binds nothing and writes nothing.
func (c Config) Check() error {
	c = c.withDefaults()
	if err := c.checkNameAndAddresses(); err != nil {
		return err
	}
	_, err := c.openCertificates()
	return cmp.Or(c.file.CheckDuplicates(c.Name), err)
}

// checkNameAndAddresses opens no file.
func (c Config) checkNameAndAddresses() error {
	if err := object.ValidateName(object.QMgr, c.Name); err != nil {
		return c.locate("name", c.Name, err)
	}
	if c.Advertise != "" && !config.IsDialable(c.Advertise) {
		return c.locate("advertise", c.Advertise,
			fmt.Errorf("advertise address %q must be the HOST:PORT that other queue managers dial", c.Advertise))
	}
	if c.AMQPAdvertise != "" && !config.IsDialable(c.AMQPAdvertise) {
		return c.locate("amqp_advertise", c.AMQPAdvertise,
			fmt.Errorf("amqp_advertise address %q must be the HOST:PORT that AMQP clients dial", c.AMQPAdvertise))
	}
	return c.checkListeners()
}

// checkListeners checks the address for other queue managers and that of each door, and that no two share a port.
func (c Config) checkListeners() error {
	type listener struct{ setting, address string }
	listeners := []listener{{"listen", c.Listen}}
	for _, d := range frontDoors() {
		if address, on := d.address(c); on {
			listeners = append(listeners, listener{d.setting, address})
		}
	}
	for i, l := range listeners {
		if err := c.checkListener(l.setting, l.address); err != nil {
			return c.locate(l.setting, l.address, err)
		}
		for _, earlier := range listeners[:i] {
			if !sharePort(earlier.address, l.address) {
				continue
			}
			err := fmt.Errorf("the %s address %s and the %s address %s are the same port: give one of them another",
				earlier.setting, earlier.address, l.setting, l.address)
			if at, found := c.file.PlaceOf(l.setting, l.address); found {
				return fmt.Errorf("%s: %w", at, err)
			}
			return c.locate(earlier.setting, earlier.address, err)
		}
	}
	return nil
}

// sharePort reports whether two valid addresses cannot both be bound. It looks up no host.
func sharePort(a, b string) bool {
	split := func(address string) (host string, port int, everywhere bool) {
		host, service, _ := net.SplitHostPort(address)
		port, _ = net.LookupPort("tcp", service)
		if host == "localhost" {
			host = "127.0.0.1"
		}
		return host, port, host == "" || net.ParseIP(host).IsUnspecified()
	}
	hostA, portA, everywhereA := split(a)
	hostB, portB, everywhereB := split(b)
	return portA != 0 && portA == portB && (hostA == hostB || everywhereA || everywhereB)
}

func (c Config) checkListener(setting, address string) error {
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	if err != nil {
		return fmt.Errorf("%s address %q must be HOST:PORT, such as 127.0.0.1:1414: %w", setting, address, err)
	}
	// Queue managers prove their names by TLS alone. Applications need users too.
	protected := c.isSecured() || setting == "listen" && c.file.TLS != nil
	onLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	if !c.Insecure && !protected && !onLoopback {
		return fmt.Errorf("%s address %q is beyond loopback, where anybody who can connect may do anything: "+
			"bind 127.0.0.1, give the file a tls block and a user, or accept that with insecure = true", setting, address)
	}
	return nil
}

// settings are fixed for the life of the process: the Config with its defaults, and the parts of the file that only a
// start reads. The file itself, which a reload replaces, is held by configFile alone.
type settings struct {
	Config
	config.StartOnly
	allowedHosts []string
	overrides    config.Overrides
}

// settings takes the address that was bound for other queue managers.
func (c Config) settings(bound *net.TCPAddr) settings {
	overrides := c.overrides()
	c.Advertise = c.advertised(bound)
	s := settings{Config: c, StartOnly: c.file.StartOnly, allowedHosts: c.allowedHosts(), overrides: overrides}
	s.file = nil
	return s
}

// advertised works out the address for others from the one that was bound.
func (c Config) advertised(bound *net.TCPAddr) string {
	if c.Advertise != "" {
		return c.Advertise
	} else if settings := c.file.Replication; settings != nil {
		return settings.Instances[settings.Instance]
	}
	host, _, _ := net.SplitHostPort(c.Listen)
	if bound.IP.IsUnspecified() {
		host, _ = os.Hostname()
	}
	return net.JoinHostPort(host, fmt.Sprint(bound.Port))
}

// allowedHosts lists the host names by which HTTP clients may come. See Config.HTTPHosts.
func (c Config) allowedHosts() []string {
	hosts := append([]string(nil), c.HTTPHosts...)
	if c.Insecure || c.isSecured() {
		machine, _ := os.Hostname()
		bound, _, _ := net.SplitHostPort(cmp.Or(c.HTTP, DefaultHTTP))
		known, _, _ := net.SplitHostPort(c.Advertise)
		hosts = append(hosts, machine, bound, known)
	}
	return hosts
}

// ReadConfig reads an HCL file, or a directory of them, and the MQSC scripts that it names, and changes nothing. The caller may override the
// result's fields; Start then also applies the file's objects and scripts. The warnings name what has no effect, or leads nowhere.
// The error has a line for each fault, which begins "file:line:column: ".
func ReadConfig(path string) (_ Config, warnings []string, err error) {
	file, err := config.Read(path)
	if err != nil {
		return Config{}, nil, err
	}
	return configOf(file), file.Warnings, nil
}

func configOf(file *config.File) Config {
	c := Config{
		Name: file.Name, DataDir: file.DataDir,
		Listen: file.Listen, Advertise: file.Advertise, AMQPAdvertise: file.AMQPAdvertise, HTTPHosts: file.HTTPHosts,
		Insecure: file.Insecure, Cluster: file.Repository, LogLevel: file.LogLevel,
		NoRemoteAdmin: file.NoRemoteAdmin, NoSharedDefinitions: file.NoSharedDefinitions, TraceHistory: file.TraceHistory,
		file: file,
	}
	for _, d := range frontDoors() {
		*d.inConfig(&c) = d.inFile(file)
	}
	return c
}

// locate adds to err the place of a setting in the file, unless its value came from elsewhere.
func (c Config) locate(setting, value string, err error) error {
	if at, found := c.file.PlaceOf(setting, value); found {
		return fmt.Errorf("%s: %w", at, c.file.WithoutSecrets(err))
	}
	return err
}
