package cards

import "os"

// stamps are files as they were at one moment, by path. An absent one is nil.
type stamps map[string]os.FileInfo

func stamp(paths []string) stamps {
	all := stamps{}
	for _, path := range paths {
		all[path], _ = os.Stat(path)
	}
	return all
}

// changed reports whether any of the files has been written, made or removed since.
func (s stamps) changed() bool {
	for path, was := range s {
		now, _ := os.Stat(path)
		if (was == nil) != (now == nil) {
			return true
		}
		if was != nil && (!os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime())) {
			return true
		}
	}
	return false
}
