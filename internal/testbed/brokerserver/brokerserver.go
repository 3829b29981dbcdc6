// Package brokerserver runs a temporary RabbitMQ, moto (for SQS) or SeaweedFS (for S3) on loopback.
package brokerserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/ports"
)

// These are the credentials of every server. RabbitMQ's virtual host is "shop".
const (
	User     = "user"
	Password = "p@ss/word"
)

// ErrNotInstalled means that a program is missing.
var ErrNotInstalled = errors.New("not installed")

// Server is a broker, or a stand-in for one, in its own process.
type Server struct {
	// Address is the server's host and port. TLSAddress is set only for a RabbitMQ with a certificate.
	Address, TLSAddress string

	directory              string
	commandLine, variables []string
	process                *exec.Cmd
	// portMapper is Erlang's port mapper, epmd. It is started separately, because it would outlive RabbitMQ if RabbitMQ
	// started it.
	portMapper *Server
}

func freePorts(count int) ([]string, error) {
	var numbers []string
	for range count {
		address, err := ports.Reserve()
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, strconv.Itoa(int(address.Port())))
	}
	return numbers, nil
}

// prepare returns a server that is not started, and some free ports. The first port is in its Address.
func prepare(program string, portCount int) (*Server, []string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", filepath.Base(program), ErrNotInstalled)
	}
	portNumbers, err := freePorts(portCount)
	if err != nil {
		return nil, nil, err
	}
	// TMPDIR is not used, because it may be in memory.
	directory, err := os.MkdirTemp("/var/tmp", "arauto-broker-")
	if err != nil {
		return nil, nil, err
	}
	return &Server{Address: "127.0.0.1:" + portNumbers[0], commandLine: []string{path}, directory: directory}, portNumbers, nil
}

// write puts files into the server's directory.
func (s *Server) write(files map[string]string) error {
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(s.directory, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// findRabbitMQ returns the conda environment of the rabbitmq-server on the PATH. It skips Debian's RabbitMQ, because
// version 3 has other defaults, such as no delivery limit.
func findRabbitMQ() (string, error) {
	for _, directory := range filepath.SplitList(os.Getenv("PATH")) {
		script, err := filepath.EvalSymlinks(filepath.Join(directory, "rabbitmq-server"))
		if err != nil {
			continue
		}
		environment, isConda := strings.CutSuffix(filepath.Dir(script), "/lib/rabbitmq/sbin")
		if isConda {
			return environment, nil
		}
	}
	return "", fmt.Errorf("rabbitmq-server from conda-forge: %w", ErrNotInstalled)
}

// NewRabbitMQ starts RabbitMQ 4. If a certificate and its key are given, the server also listens with TLS. It rejects
// messages that are larger than maxMessageBytes.
func NewRabbitMQ(certificate, key string, maxMessageBytes int) (*Server, error) {
	environment, err := findRabbitMQ()
	if err != nil {
		return nil, err
	}
	s, portNumbers, err := prepare(environment+"/lib/rabbitmq/sbin/rabbitmq-server", 3)
	if err != nil {
		return nil, err
	}
	var mapperPort []string
	s.portMapper, mapperPort, err = prepare(environment+"/bin/epmd", 1)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.portMapper.commandLine = append(s.portMapper.commandLine, "-address", "127.0.0.1", "-port", mapperPort[0])
	settings := fmt.Sprintf("listeners.tcp.1 = %s\ndefault_vhost = shop\n"+
		"default_user = %s\ndefault_pass = %s\nmax_message_size = %d\n", s.Address, User, Password, maxMessageBytes)
	if certificate != "" {
		s.TLSAddress = "127.0.0.1:" + portNumbers[1]
		settings += fmt.Sprintf("listeners.ssl.1 = %s\nssl_options.certfile = %s/cert.pem\n"+
			"ssl_options.keyfile = %[2]s/key.pem\n", s.TLSAddress, s.directory)
	}
	s.variables = []string{
		"PATH=" + environment + "/bin:" + os.Getenv("PATH"), // for its own Erlang
		"HOME=" + s.directory,
		"RABBITMQ_NODENAME=arauto@localhost",
		"RABBITMQ_DIST_PORT=" + portNumbers[2],
		"ERL_EPMD_PORT=" + mapperPort[0],
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-kernel inet_dist_use_interface {127,0,0,1}" +
			" +sbwt none +sbwtdcpu none +sbwtdio none" +
			" -rabbit channel_tick_interval 1000", // It checks consumer timeouts this often.
	}
	paths := map[string]string{
		"CONFIG_FILE":          "rabbitmq.conf",
		"CONF_ENV_FILE":        "none",
		"MNESIA_BASE":          "data",
		"LOG_BASE":             "log",
		"ENABLED_PLUGINS_FILE": "plugins",
	}
	for name, file := range paths {
		s.variables = append(s.variables,
			"RABBITMQ_"+name+"="+filepath.Join(s.directory, file))
	}

	err = s.write(map[string]string{"rabbitmq.conf": settings, "cert.pem": certificate, "key.pem": key})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.portMapper.Start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, s.Start()
}

// NewMoto starts a stand-in for SQS, which keeps nothing across a restart and checks no signature.
func NewMoto() (*Server, error) {
	s, portNumbers, err := prepare("moto_server", 1)
	if err != nil {
		return nil, err
	}
	s.commandLine = append(s.commandLine, "-H", "127.0.0.1", "-p", portNumbers[0])
	return s, s.Start()
}

// NewSeaweedFS starts a stand-in for S3, which checks signatures.
func NewSeaweedFS() (*Server, error) {
	names := []string{
		"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port",
		"filer.port.grpc",
	}
	s, portNumbers, err := prepare("weed", len(names))
	if err != nil {
		return nil, err
	}
	s.commandLine = append(s.commandLine, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.volumeSizeLimitMB=8", "-volume.max=200",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock")
	for i, name := range names {
		s.commandLine = append(s.commandLine, "-"+name+"="+portNumbers[i])
	}
	identity := fmt.Sprintf(`{"identities":[{"name":"u","credentials":[{"accessKey":%q,"secretKey":%q}],`+
		`"actions":["Admin","Read","Write","List"]}]}`, User, Password)
	if err := s.write(map[string]string{"s3.json": identity}); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, s.Start()
}

// Start starts a stopped server, on the same ports and data, and returns once it takes connections.
func (s *Server) Start() error {
	var output bytes.Buffer
	s.process = exec.CommandContext(context.Background(), s.commandLine[0], s.commandLine[1:]...)
	s.process.Dir = s.directory
	s.process.Env = append(os.Environ(), s.variables...)
	s.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.process.Stdout = &output
	s.process.Stderr = &output
	s.process.WaitDelay = time.Second
	if err := s.process.Start(); err != nil {
		s.process = nil
		return err
	}

	// RabbitMQ has taken more than two minutes on a busy machine.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", cmp.Or(s.TLSAddress, s.Address)); err == nil {
			return conn.Close()
		}
	}
	s.Crash()
	return fmt.Errorf("%s did not start:\n%s", s.commandLine[0], &output)
}

// Crash kills the server and its children.
func (s *Server) Crash() {
	if s.process != nil {
		_ = syscall.Kill(-s.process.Process.Pid, syscall.SIGKILL)
		_ = s.process.Wait()
		s.process = nil
	}
}

// PID returns the process id of RabbitMQ's Erlang virtual machine.
func (s *Server) PID() (int, error) {
	text, err := os.ReadFile(filepath.Join(s.directory, "data", "arauto@localhost.pid"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// Close stops the server and removes its data.
func (s *Server) Close() error {
	s.Crash()
	if s.portMapper != nil {
		return errors.Join(s.portMapper.Close(), os.RemoveAll(s.directory))
	}
	return os.RemoveAll(s.directory)
}

// RabbitURL returns the URL of the test virtual host on the RabbitMQ at the given address.
func RabbitURL(scheme, address string) string {
	return (&url.URL{Scheme: scheme, User: url.UserPassword(User, Password), Host: address, Path: "shop"}).String()
}
