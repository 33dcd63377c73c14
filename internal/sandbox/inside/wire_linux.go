package inside

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Wire is one end of the socket between the Runtime and a process of this
// package. A message is a length, JSON, and at most one open file.
type Wire struct{ *os.File }

// NewWire returns both ends. The second becomes the child's descriptor 3.
func NewWire() (Wire, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return Wire{}, nil, err
	}
	return Wire{os.NewFile(uintptr(fds[0]), "wire")}, os.NewFile(uintptr(fds[1]), "wire"), nil
}

// Send sends a message. It closes file, which may be nil.
func (w Wire) Send(message any, file *os.File) error {
	var rights []byte
	if file != nil {
		defer file.Close()
		rights = unix.UnixRights(int(file.Fd()))
	}
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	// A short message goes in one piece, so two goroutines may send such.
	whole := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	n, err := unix.SendmsgN(int(w.Fd()), whole, rights, nil, unix.MSG_NOSIGNAL)
	if err == nil && n < len(whole) {
		_, err = w.Write(whole[n:])
	}
	return err
}

// Receive waits for a message, and returns its file if it has one.
func (w Wire) Receive(message any) (file *os.File, err error) {
	head, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4))
	n, rightsLen, _, _, err := unix.Recvmsg(int(w.Fd()), head, rights, unix.MSG_WAITALL|unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	} else if n < len(head) {
		return nil, io.EOF
	}
	if controls, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(controls) == 1 {
		if fds, _ := unix.ParseUnixRights(&controls[0]); len(fds) == 1 {
			file = os.NewFile(uintptr(fds[0]), "received")
		}
	}
	body := make([]byte, binary.BigEndian.Uint32(head))
	if _, err := io.ReadFull(w, body); err != nil {
		return nil, err
	}
	return file, json.Unmarshal(body, message)
}

// Await waits for a Result, and returns its file or its failure.
func (w Wire) Await() (*os.File, error) {
	var r Result
	file, err := w.Receive(&r)
	if err == nil && r.Failed != "" {
		err = &os.SyscallError{Syscall: r.Failed, Err: r.Errno}
	}
	return file, err
}

// Call sends a request and awaits its Result.
func (w Wire) Call(request any) (*os.File, error) {
	if err := w.Send(request, nil); err != nil {
		return nil, err
	}
	return w.Await()
}

// answer sends a Result. If the Runtime is gone, the next Receive says so.
func (w Wire) answer(file *os.File, err error) {
	var r Result
	if err != nil {
		r = Result{Failed: err.Error(), Errno: unix.EINVAL}
		errors.As(err, &r.Errno)
		if step, ok := errors.AsType[*os.SyscallError](err); ok {
			r.Failed = step.Syscall
		}
	}
	_ = w.Send(r, file)
}

// failed names the step of an error, which may be nil.
func failed(step string, err error) error { return os.NewSyscallError(step, err) }
