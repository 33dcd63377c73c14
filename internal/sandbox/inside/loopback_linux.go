package inside

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// A socket stays in the network namespace where it was made. So the Runtime can
// serve the proxy on the sandbox's loopback, with no relay in between.

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, _ := unix.NewIfreq("lo") // the name is short enough
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

func listen(address *Address) (*os.File, error) {
	return socket(address, func(fd int, at unix.Sockaddr) error {
		if err := unix.Bind(fd, at); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
}

func dial(address *Address) (*os.File, error) {
	return socket(address, func(fd int, to unix.Sockaddr) error {
		// A listener whose queue is full would otherwise hold up every request.
		if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 5}); err != nil {
			return err
		}
		for { // with that limit, a signal is not ridden out by the kernel
			if err := unix.Connect(fd, to); !errors.Is(err, unix.EINTR) {
				return err
			}
		}
	})
}

func socket(address *Address, use func(fd int, at unix.Sockaddr) error) (*os.File, error) {
	var family int
	var at unix.Sockaddr
	if len(address.IP) == 4 {
		family, at = unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte(address.IP), Port: address.Port}
	} else {
		family, at = unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte(address.IP), Port: address.Port}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, failed("open a socket", err)
	}
	if err := use(fd, at); err != nil {
		_ = unix.Close(fd)
		return nil, failed("use a port of the loopback", err)
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}
