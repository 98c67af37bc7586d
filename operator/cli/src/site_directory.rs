//! A site's Hadoop configuration directory on this host.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use heddle_core::hadoop::Host;

pub struct SiteDirectory(pub PathBuf);

impl SiteDirectory {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let absolute = path.canonicalize().with_context(|| path.display().to_string())?;
        ensure!(absolute.is_dir(), "{} is not a directory", path.display());
        Ok(Self(absolute))
    }
}

impl Host for SiteDirectory {
    fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let path = self.0.join(path);
        match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Ok(found) if !found.is_file() => Err(io::Error::other("is not a plain file")),
            found => found.and_then(|_| crate::input::read(&path)).map(Some),
        }
    }

    fn is_directory(&self, path: &str) -> bool {
        self.0.join(path).is_dir()
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }
}
