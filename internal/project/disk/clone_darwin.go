package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func clone(file *os.File, dir int, base string) error {
	return unix.Fclonefileat(int(file.Fd()), dir, base, 0)
}
