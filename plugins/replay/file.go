package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// createFile makes a file that only its owner can read, since a recording holds the whole world. It first gives any file of that name
// another, because that may be the recording of the failure after which the program was started again.
func createFile(path string) (*os.File, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() != 0 {
		for n := 1; ; n++ {
			older := fmt.Sprintf("%s.%d", path, n)
			if _, err = os.Lstat(older); errors.Is(err, fs.ErrNotExist) {
				if err := os.Rename(path, older); err != nil {
					return nil, err
				}
				break
			} else if err != nil {
				return nil, err
			}
		}
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}
