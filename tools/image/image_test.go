package main

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

const threePrograms = `[
	{"type": "Binary", "path": "dist/a/gavel", "goos": "linux", "goarch": "amd64"},
	{"type": "Binary", "path": "dist/b/gavel", "goos": "linux", "goarch": "arm64"},
	{"type": "Binary", "path": "dist/c/gavel", "goos": "darwin", "goarch": "arm64"},
	{"type": "Archive", "path": "dist/gavel.tar.gz", "goos": "linux", "goarch": "amd64"}]`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func distOf(t *testing.T, artifacts string) string {
	dist := filepath.Join(t.TempDir(), "dist")
	check(t, os.CopyFS(dist, fstest.MapFS{
		"metadata.json":  {Data: []byte(`{"version": "1.2.3", "commit": "abc"}`)},
		"artifacts.json": {Data: []byte(artifacts)},
		"a/gavel":        {Data: []byte("for amd64")},
		"b/gavel":        {Data: []byte("for arm64")},
	}))
	return dist
}

func build(t *testing.T) v1.ImageIndex {
	dist := distOf(t, threePrograms)
	check(t, run(dist))
	top, err := layout.ImageIndexFromPath(filepath.Join(dist, "image"))
	check(t, err)
	check(t, validate.Index(top))
	named, err := top.IndexManifest()
	check(t, err)
	index, err := top.ImageIndex(named.Manifests[0].Digest)
	check(t, err)
	return index
}

func TestEachLinuxProgramGetsAnImageThatAnyUserCanRun(t *testing.T) {
	index := build(t)
	manifest, err := index.IndexManifest()
	check(t, err)
	if len(manifest.Manifests) != 2 {
		t.Fatalf("got %d images, want 2", len(manifest.Manifests))
	}
	for _, entry := range manifest.Manifests {
		image, err := index.Image(entry.Digest)
		check(t, err)
		config, err := image.ConfigFile()
		check(t, err)
		if c := config.Config; c.User != "65532:65532" || !slices.Equal(append(c.Entrypoint, c.Cmd...), []string{"/gavel", "controller"}) {
			t.Errorf("runs %v %v as %q", c.Entrypoint, c.Cmd, c.User)
		}
		contents, modes := unpack(t, image)
		if want := "for " + entry.Platform.Architecture; contents["gavel"] != want || modes["gavel"]&0o005 != 0o005 {
			t.Errorf("the program is %q with mode %o, want %q for all to run", contents["gavel"], modes["gavel"], want)
		}
		if !x509.NewCertPool().AppendCertsFromPEM([]byte(contents["etc/ssl/certs/ca-certificates.crt"])) {
			t.Error("the image has no CA certificates")
		}
	}
}

func unpack(t *testing.T, image v1.Image) (contents map[string]string, modes map[string]int64) {
	contents, modes = map[string]string{}, map[string]int64{}
	files := tar.NewReader(mutate.Extract(image))
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return contents, modes
		}
		check(t, err)
		content, err := io.ReadAll(files)
		check(t, err)
		contents[header.Name], modes[header.Name] = string(content), header.Mode
	}
}

func TestTheSameProgramsGiveTheSameDigest(t *testing.T) {
	first, err := build(t).Digest()
	check(t, err)
	second, err := build(t).Digest()
	check(t, err)
	if first != second {
		t.Errorf("got %s and then %s", first, second)
	}
}

func TestABuildWithoutLinuxIsRefused(t *testing.T) {
	err := run(distOf(t, `[{"type": "Binary", "path": "dist/c/gavel", "goos": "darwin", "goarch": "arm64"}]`))
	if err == nil || !strings.Contains(err.Error(), "no program for Linux") {
		t.Errorf("got %v", err)
	}
}
