//! Finds the manifests that `-f` names, as kubectl does.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use heddle_core::manifest::{self, Object};

use crate::input;

/// One of Heddle's objects, and the file that it came from.
pub struct Found {
    pub file: String,
    pub object: Object,
}

/// The objects in a file, a directory, or standard input for `-`.
pub fn read(path: &Path, recursive: bool) -> anyhow::Result<Vec<Found>> {
    let mut found = Vec::new();
    for path in if path.is_dir() { files_in(path, recursive)? } else { vec![path.into()] } {
        let file = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let objects = input::read(&path).map_err(anyhow::Error::from).and_then(|bytes| Ok(manifest::parse(&bytes)?));
        found.extend(objects.context(file.clone())?.into_iter().map(|object| Found { file: file.clone(), object }));
    }
    Ok(found)
}

fn files_in(directory: &Path, recursive: bool) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).with_context(|| directory.display().to_string())? {
        let (entry_type, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if entry_type.is_dir() && recursive && !is_hidden {
            files.extend(files_in(&path, recursive)?);
        } else if path.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json") && path.is_file() {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
