// Command image wraps the Linux programs that GoReleaser has built in a container image, with no engine and no registry.
// It writes an OCI layout to the folder "image" beside them.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"
)

// release is GoReleaser's metadata.json.
type release struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
}

// artifact is an entry of GoReleaser's artifacts.json.
type artifact struct {
	Type string `json:"type"`
	// Path starts with the name of the dist folder.
	Path string `json:"path"`
	OS   string `json:"goos"`
	Arch string `json:"goarch"`
}

// epoch dates everything in the image, so that the same programs give the same digest.
var epoch = time.Unix(0, 0)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: image DIST")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatalf("image: %v", err)
	}
}

func run(dist string) error {
	var (
		built     release
		artifacts []artifact
	)
	if err := errors.Join(readJSON(dist, "metadata.json", &built), readJSON(dist, "artifacts.json", &artifacts)); err != nil {
		return err
	}
	var programs []program
	for _, a := range artifacts {
		if a.Type != "Binary" || a.OS != "linux" {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dist, "..", a.Path))
		if err != nil {
			return err
		}
		programs = append(programs, program{arch: a.Arch, content: content})
	}
	if len(programs) == 0 {
		return fmt.Errorf("%s holds no program for Linux", dist)
	}
	return writeLayout(filepath.Join(dist, "image"), built, programs)
}

func readJSON[T any](folder, name string, into *T) error {
	content, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(content, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
