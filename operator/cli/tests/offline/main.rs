//! The commands that need no cluster, as a user runs them, on real files.

mod completion;
mod configure;
mod limits;
mod plan;
mod render;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

const PLUGIN: &str = "\
apiVersion: heddle.dev/v1alpha1
kind: DevicePlugin
metadata: {name: disks}
spec: {resourceName: example.com/disk, discovery: {simulated: {count: 2}}}
";
const POLICY: &str = "\
apiVersion: heddle.dev/v1alpha1
kind: PlacementPolicy
metadata: {name: sizes}
spec: {profiles: {train: {memory: 2Gi, vcores: 4, resources: {example.com/disk: 2}}}}
";

/// An empty directory to run commands in.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// What a shell script prints if it succeeds, or its errors if it fails.
    fn run(&self, script: &str) -> Result<String, String> {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("heddle() {{ \"$HEDDLE\" \"$@\"; }}; {script}")]).current_dir(self.path(""));
        let ran = shell.env("HEDDLE", env!("CARGO_BIN_EXE_heddle")).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if ran.status.success() { Ok(text(ran.stdout)) } else { Err(text(ran.stderr)) }
    }

    #[track_caller]
    fn assert_refuses(&self, script: &str, wanted: &str) {
        let message = self.run(script).unwrap_err();
        assert!(message.contains(wanted), "{wanted:?} is not in:\n{message}");
    }
}
