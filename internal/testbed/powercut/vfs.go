package powercut

import (
	"bytes"
	"path/filepath"
	"sync"
	"unsafe"

	"modernc.org/libc"
	sqlite "modernc.org/sqlite/lib"
)

// as reinterprets a uintptr as a pointer or a function. The Go translation of SQLite stores both as uintptr values.
func as[Type any](address uintptr) Type { return *(*Type)(unsafe.Pointer(&address)) }

func addressOf[Type any](value Type) uintptr { return *(*uintptr)(unsafe.Pointer(&value)) }

var (
	system sqlite.Tsqlite3_vfs
	// disks maps a directory to its *Disk. opened maps SQLite's file handle to its *openFile.
	disks, opened sync.Map
)

type openFile struct {
	disk     *Disk
	path     string
	original sqlite.Tsqlite3_io_methods
}

// Install hooks this package into SQLite's default VFS. It must be called before any database is opened.
func Install() {
	tls := libc.NewTLS()
	defer tls.Close()
	vfs := as[*sqlite.Tsqlite3_vfs](sqlite.Xsqlite3_vfs_find(tls, 0))
	system = *vfs
	vfs.FxOpen = addressOf(open)
	vfs.FxDelete = addressOf(remove)
}

func diskOf(name uintptr) (*Disk, string) {
	path := libc.GoString(name)
	disk, _ := disks.Load(filepath.Dir(path))
	found, _ := disk.(*Disk)
	return found, path
}

func fileOf(handle uintptr) *openFile {
	found, _ := opened.Load(handle)
	return found.(*openFile)
}

func open(tls *libc.TLS, vfs, name, handle uintptr, flags int32, outFlags uintptr) int32 {
	systemOpen := as[func(*libc.TLS, uintptr, uintptr, uintptr, int32, uintptr) int32](system.FxOpen)
	result := systemOpen(tls, vfs, name, handle, flags, outFlags)
	if disk, path := diskOf(name); disk != nil && result == sqlite.SQLITE_OK {
		methods := &as[*sqlite.Tsqlite3_file](handle).FpMethods
		original := *as[*sqlite.Tsqlite3_io_methods](*methods)
		opened.Store(handle, &openFile{disk, path, original})
		*methods = libc.Xmalloc(tls, libc.Tsize_t(unsafe.Sizeof(original))) // SQLite must not point into Go's heap
		followed := as[*sqlite.Tsqlite3_io_methods](*methods)
		*followed = original
		followed.FxWrite = addressOf(write)
		followed.FxTruncate = addressOf(truncate)
		followed.FxSync = addressOf(syncFile)
	}
	return result
}

func remove(tls *libc.TLS, vfs, name uintptr, syncDirectory int32) int32 {
	if disk, path := diskOf(name); disk != nil {
		disk.remove(path)
	}
	return as[func(*libc.TLS, uintptr, uintptr, int32) int32](system.FxDelete)(tls, vfs, name, syncDirectory)
}

func write(tls *libc.TLS, handle, buffer uintptr, length int32, offset int64) int32 {
	f := fileOf(handle)
	made := change{int(offset), bytes.Clone(unsafe.Slice(as[*byte](buffer), length))}
	return f.disk.step(f.path, func() int32 {
		systemWrite := as[func(*libc.TLS, uintptr, uintptr, int32, int64) int32](f.original.FxWrite)
		return systemWrite(tls, handle, buffer, length, offset)
	}, func(file *file) { file.unsynced = append(file.unsynced, made) })
}

func truncate(tls *libc.TLS, handle uintptr, length int64) int32 {
	f := fileOf(handle)
	return f.disk.step(f.path, func() int32 {
		return as[func(*libc.TLS, uintptr, int64) int32](f.original.FxTruncate)(tls, handle, length)
	}, func(file *file) { file.unsynced = append(file.unsynced, change{offset: int(length)}) })
}

// syncFile marks the tracked writes as synced. It skips the real fsync, because a simulated power cut reads only the
// tracked copy.
func syncFile(_ *libc.TLS, handle uintptr, _ int32) int32 {
	f := fileOf(handle)
	return f.disk.step(f.path, func() int32 { return sqlite.SQLITE_OK }, (*file).sync)
}
