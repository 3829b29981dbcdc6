package powercut

import (
	"bytes"
	"path/filepath"
	"sync"
	"unsafe"

	"modernc.org/libc"
	sqlite "modernc.org/sqlite/lib"
)

// fromUintptr reinterprets a uintptr as a pointer or a function.
// The Go translation of SQLite stores both as uintptr values.
func fromUintptr[Type any](address uintptr) Type { return *(*Type)(unsafe.Pointer(&address)) }

// toUintptr is the inverse of fromUintptr.
func toUintptr[Type any](value Type) uintptr { return *(*uintptr)(unsafe.Pointer(&value)) }

var (
	// originalVFS is a copy of SQLite's default VFS from before Install modified it.
	originalVFS sqlite.Tsqlite3_vfs
	// disks maps a directory to its *Disk. openFiles maps SQLite's file handle to its *openFile.
	disks, openFiles sync.Map
)

// openFile is a tracked file that SQLite has opened.
type openFile struct {
	disk *Disk
	path string
	// original has the file's I/O methods from before they were replaced.
	original sqlite.Tsqlite3_io_methods
}

// Install hooks this package into SQLite's default VFS (virtual file system), through which SQLite accesses files.
// It must be called before any database is opened.
func Install() {
	tls := libc.NewTLS()
	defer tls.Close()
	vfs := fromUintptr[*sqlite.Tsqlite3_vfs](sqlite.Xsqlite3_vfs_find(tls, 0))
	originalVFS = *vfs
	vfs.FxOpen = toUintptr(open)
	vfs.FxDelete = toUintptr(remove)
}

// diskOf takes a file name as a C string. It returns the Disk that tracks the file, or nil, and the file's path.
func diskOf(name uintptr) (*Disk, string) {
	path := libc.GoString(name)
	disk, _ := disks.Load(filepath.Dir(path))
	found, _ := disk.(*Disk)
	return found, path
}

func fileOf(handle uintptr) *openFile {
	found, _ := openFiles.Load(handle)
	return found.(*openFile)
}

// open replaces the VFS's xOpen. If the file is in a tracked directory, open intercepts its writes, truncations and
// syncs.
func open(tls *libc.TLS, vfs, name, handle uintptr, flags int32, outFlags uintptr) int32 {
	originalOpen := fromUintptr[func(*libc.TLS, uintptr, uintptr, uintptr, int32, uintptr) int32](originalVFS.FxOpen)
	result := originalOpen(tls, vfs, name, handle, flags, outFlags)
	if disk, path := diskOf(name); disk != nil && result == sqlite.SQLITE_OK {
		methods := &fromUintptr[*sqlite.Tsqlite3_file](handle).FpMethods
		original := *fromUintptr[*sqlite.Tsqlite3_io_methods](*methods)
		openFiles.Store(handle, &openFile{disk, path, original})
		*methods = libc.Xmalloc(tls, libc.Tsize_t(unsafe.Sizeof(original))) // SQLite must not point into Go's heap
		intercepted := fromUintptr[*sqlite.Tsqlite3_io_methods](*methods)
		*intercepted = original
		intercepted.FxWrite = toUintptr(write)
		intercepted.FxTruncate = toUintptr(truncate)
		intercepted.FxSync = toUintptr(syncFile)
	}
	return result
}

// remove replaces the VFS's xDelete. It deletes both the tracked copy and the real file.
func remove(tls *libc.TLS, vfs, name uintptr, syncDirectory int32) int32 {
	if disk, path := diskOf(name); disk != nil {
		disk.remove(path)
	}
	return fromUintptr[func(*libc.TLS, uintptr, uintptr, int32) int32](originalVFS.FxDelete)(tls, vfs, name, syncDirectory)
}

// write replaces a file's xWrite. It writes to the real file, and records the write as not yet synced.
func write(tls *libc.TLS, handle, buffer uintptr, length int32, offset int64) int32 {
	f := fileOf(handle)
	written := change{int(offset), bytes.Clone(unsafe.Slice(fromUintptr[*byte](buffer), length))}
	return f.disk.step(f.path, func() int32 {
		originalWrite := fromUintptr[func(*libc.TLS, uintptr, uintptr, int32, int64) int32](f.original.FxWrite)
		return originalWrite(tls, handle, buffer, length, offset)
	}, func(file *file) { file.unsynced = append(file.unsynced, written) })
}

// truncate replaces a file's xTruncate. It truncates the real file, and records the truncation as not yet synced.
func truncate(tls *libc.TLS, handle uintptr, length int64) int32 {
	f := fileOf(handle)
	return f.disk.step(f.path, func() int32 {
		return fromUintptr[func(*libc.TLS, uintptr, int64) int32](f.original.FxTruncate)(tls, handle, length)
	}, func(file *file) { file.unsynced = append(file.unsynced, change{offset: int(length)}) })
}

// syncFile marks the tracked writes as synced. It skips the real fsync, because a simulated power cut reads only the
// tracked copy.
func syncFile(_ *libc.TLS, handle uintptr, _ int32) int32 {
	f := fileOf(handle)
	return f.disk.step(f.path, func() int32 { return sqlite.SQLITE_OK }, (*file).sync)
}
