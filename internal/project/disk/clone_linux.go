package disk

import (
	"errors"
	"os"
)

// On Linux io.Copy clones by itself, through copy_file_range.
func clone(*os.File, int, string) error { return errors.ErrUnsupported }
