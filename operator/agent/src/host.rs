//! What the host's own files say about its devices: local cordons, and the kubelet's checkpoint.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use heddle_core::node::HostClaims;
use heddle_protocol::json;
use heddle_service::files;
use serde_json::Value;

use crate::Options;

/// Below the state directory. Each line is a device's id, and then the reason if there is one.
pub const CORDONS_FILE: &str = "cordons";
const KUBELET_CHECKPOINT: &str = "device-plugins/kubelet_internal_checkpoint";
const MAX_BYTES: usize = 4 << 20;

pub struct HostFiles {
    cordons: HostFile,
    checkpoint: HostFile,
}

impl HostFiles {
    pub fn new(options: &Options) -> Self {
        Self {
            cordons: HostFile::new(options.state_dir.join(CORDONS_FILE)),
            checkpoint: HostFile::new(options.kubelet_dir.join(KUBELET_CHECKPOINT)),
        }
    }

    pub fn changed_claims(&mut self) -> Option<HostClaims> {
        let changed = [self.cordons.reread(), self.checkpoint.reread()];
        changed.contains(&true).then(|| HostClaims {
            cordons: parse_cordons(&String::from_utf8_lossy(&self.cordons.content)),
            kubelet: parse_checkpoint(&self.checkpoint.content),
        })
    }
}

struct HostFile {
    path: PathBuf,
    content: Vec<u8>,
    /// The present trouble with it is in the log already.
    logged: bool,
}

impl HostFile {
    fn new(path: PathBuf) -> Self {
        Self { path, content: Vec::new(), logged: false }
    }

    /// True if it has changed. A file that is too large, or cannot be read just now, keeps the claims that it had.
    fn reread(&mut self) -> bool {
        let content = match files::read(&self.path, MAX_BYTES) {
            Ok(content) => content,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
            // An agent that is not root may never be able to read the kubelet's folder.
            Err(error) if self.content.is_empty() && error.kind() != ErrorKind::FileTooLarge => Vec::new(),
            Err(error) => {
                if !std::mem::replace(&mut self.logged, true) {
                    tracing::error!(%error, "what a file last said of devices stays in force");
                }
                return false;
            }
        };
        self.logged = false;
        std::mem::replace(&mut self.content, content) != self.content
    }
}

fn parse_cordons(text: &str) -> BTreeMap<String, String> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    let cordon = |line: &str| {
        let (device, reason) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        (device.into(), reason.trim().into())
    };
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(cordon).collect()
}

/// The devices that the kubelet offers, and those that pods still hold after their plugin has gone.
fn parse_checkpoint(bytes: &[u8]) -> BTreeMap<String, String> {
    let checkpoint: Value = json::parse(bytes).unwrap_or_default();
    let mut lists: Vec<(&str, &Value)> = Vec::new();
    let registered = checkpoint["Data"]["RegisteredDevices"].as_object().into_iter().flatten();
    lists.extend(registered.map(|(resource, ids)| (resource.as_str(), ids)));
    for entry in checkpoint["Data"]["PodDeviceEntries"].as_array().into_iter().flatten() {
        let by_numa_node = entry["DeviceIDs"].as_object().into_iter().flat_map(|ids| ids.values());
        lists.extend(by_numa_node.map(|ids| (entry["ResourceName"].as_str().unwrap_or_default(), ids)));
    }
    let mut offered = BTreeMap::new();
    for (resource, ids) in lists {
        for id in ids.as_array().into_iter().flatten().filter_map(Value::as_str) {
            // NVIDIA's plugin numbers the replicas of a time-sliced GPU as UUID::N.
            offered.insert(id.split_once("::").map_or(id, |(device, _)| device).into(), resource.into());
        }
    }
    offered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cordons_are_read_however_an_editor_saved_them() {
        let clean = parse_cordons("/dev/loop0 bad fan\nGPU-1\n");
        assert_eq!(clean, [("/dev/loop0".into(), "bad fan".into()), ("GPU-1".into(), String::new())].into());
        assert_eq!(parse_cordons("\u{feff}  /dev/loop0\t bad fan \r\n\r\n# mended: GPU-2\r\nGPU-1"), clean);
    }

    #[test]
    fn claims_outlast_a_failed_read_and_end_with_their_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(CORDONS_FILE);
        let mut file = HostFile::new(path.clone());
        std::fs::write(&path, "GPU-1").unwrap();
        assert!(file.reread());

        // Unlike a file's mode, a folder in its place stops root too.
        std::fs::remove_file(&path).unwrap();
        std::fs::create_dir(&path).unwrap();
        assert!(!file.reread());
        assert_eq!(file.content, b"GPU-1");

        std::fs::remove_dir(&path).unwrap();
        assert!(file.reread());
        assert!(file.content.is_empty());
    }

    #[test]
    fn the_kubelet_claims_what_it_offers_and_what_pods_still_hold() {
        let checkpoint = br#"{"Data": {
            "PodDeviceEntries": [{"ResourceName": "amd.com/gpu", "DeviceIDs": {"0": ["0000:19:00.0"]}}],
            "RegisteredDevices": {"nvidia.com/gpu": ["GPU-a::0", "GPU-a::1"], "gone.io/x": null}}, "Checksum": 1}"#;
        let expected = [("0000:19:00.0", "amd.com/gpu"), ("GPU-a", "nvidia.com/gpu")];
        assert_eq!(parse_checkpoint(checkpoint), expected.map(|(id, name)| (id.into(), name.into())).into());
        assert!(parse_checkpoint(b"").is_empty());
    }
}
