package inside

import (
	"net/netip"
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

func listen(address string) (*os.File, error) {
	return socket(address, func(fd int, at unix.Sockaddr) error {
		if err := unix.Bind(fd, at); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
}

func dial(address string) (*os.File, error) {
	return socket(address, func(fd int, to unix.Sockaddr) error {
		// A listener whose queue is full would otherwise hold up every request.
		if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 5}); err != nil {
			return err
		}
		return unix.Connect(fd, to)
	})
}

func socket(address string, use func(fd int, at unix.Sockaddr) error) (*os.File, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	family, sockaddr := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())})
	if at.Addr().Is4() {
		family, sockaddr = unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, failed("open "+address, err)
	}
	if err := use(fd, sockaddr); err != nil {
		_ = unix.Close(fd)
		return nil, failed("open "+address, err)
	}
	return os.NewFile(uintptr(fd), address), nil
}
