//! Puts the configured directory in place, so that a daemon never reads half of a file.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink};
use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context, ensure};
use heddle_core::hadoop::configure::{Configured, JAR};
use rustix::fs::{CWD, RenameFlags, renameat_with};

/// Marks a directory whose content may be thrown away.
const MARKER: &str = ".written-by-heddle";
const STAGING: &str = ".heddle-staging-";

/// Makes `out` a copy of `site` with the configured files and the jar, and nothing else.
pub fn write(site: &Path, configured: &Configured, jar: Option<&[u8]>, out: &Path) -> anyhow::Result<()> {
    let out = claim(out, site).with_context(|| format!("--out {}", out.display()))?;
    let stage = |within: &Path| {
        let staging = tempfile::Builder::new().prefix(STAGING).tempdir_in(within)?;
        fill(staging.path(), site, configured, jar).map(|()| staging)
    };
    let swapped = stage(out.parent().unwrap_or(&out)).and_then(|staging| {
        restrict(&File::open(staging.path())?, 0o777, &[out.metadata()?, site.metadata()?])?;
        Ok(renameat_with(CWD, staging.path(), CWD, &out, RenameFlags::EXCHANGE)?)
    });
    // A mount point, such as a pod's emptyDir, cannot be swapped.
    if swapped.is_err() {
        let staging = stage(&out).with_context(|| format!("cannot write {}", out.display()))?;
        move_content(staging.path(), &out).with_context(|| format!("cannot write {}", out.display()))?;
    }
    Ok(())
}

fn claim(out: &Path, site: &Path) -> anyhow::Result<PathBuf> {
    let absolute = path::absolute(out)?;
    let existing = absolute.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&absolute);
    let goes_up = absolute.strip_prefix(existing)?.components().any(|part| part == Component::ParentDir);
    ensure!(!goes_up, "has `..` after a directory that does not exist");
    let nearest = existing.canonicalize()?;
    ensure!(!nearest.starts_with(site), "must be outside the site's directory, which is never changed");
    if !out.exists() {
        fs::create_dir_all(out)?;
        // The daemon's user must get in, whatever the umask of the one who runs this.
        restrict(&File::open(out)?, 0o755, &[site.metadata()?])?;
    }
    let out = out.canonicalize()?;
    ensure!(!site.starts_with(&out), "must not hold the site's directory");
    let is_foreign = |entry: &PathBuf| !is_named(entry, STAGING) && !entry.ends_with("lost+found");
    let is_ours = out.join(MARKER).exists() || !entries(&out)?.iter().any(is_foreign);
    ensure!(is_ours, "has files that `heddle configure` did not write and would delete: name a new or empty directory");
    Ok(out)
}

fn fill(target: &Path, site: &Path, configured: &Configured, jar: Option<&[u8]>) -> anyhow::Result<()> {
    fs::write(
        target.join(MARKER),
        "`heddle configure` replaces this directory each time it runs. Edit the site's own.\n",
    )?;
    for (name, file) in &configured.files {
        let sources: Vec<_> = file.sources.iter().filter_map(|source| site.join(source).metadata().ok()).collect();
        create(&target.join(name), file.text.as_bytes(), if file.executable { 0o755 } else { 0o644 }, &sources)?;
    }
    if let Some(jar) = jar {
        create(&target.join(JAR), jar, 0o644, &[])?;
    }
    copy_rest(site, target, &mut vec![site.into()])
}

/// Copies what `target` does not have yet, following links. `open` holds the directories being copied.
fn copy_rest(source: &Path, target: &Path, open: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    // A mounted ConfigMap keeps the real files in `..data`, and links to them.
    for path in entries(source)?.into_iter().filter(|path| !is_named(path, "..")) {
        let copy = target.join(path.file_name().unwrap_or_default());
        if !copy.exists() {
            copy_entry(&path, &copy, open).with_context(|| path.display().to_string())?;
        }
    }
    Ok(())
}

fn copy_entry(path: &Path, copy: &Path, open: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    let readable = path.metadata().ok().filter(|found| found.is_file() || found.is_dir()).zip(path.canonicalize().ok());
    let readable =
        readable.filter(|(_, real)| !open.iter().any(|open| open.starts_with(real)) && !copy.starts_with(real));
    // What cannot be copied, such as a keytab that only the daemon may read, is still found through a link.
    let Some(((found, real), content)) = readable.and_then(|found| Some((found, File::open(path).ok()?))) else {
        return Ok(symlink(path, copy)?);
    };
    if found.is_file() {
        return Ok(create(copy, content, 0o777, &[found])?);
    }
    fs::create_dir(copy)?;
    open.push(real);
    copy_rest(path, copy, open)?;
    open.pop();
    restrict(&File::open(copy)?, 0o777, &[found])?;
    // A directory that its owner may not write could not be cleared away on the next run.
    Ok(fs::set_permissions(copy, Permissions::from_mode(copy.metadata()?.mode() | 0o700))?)
}

fn create(path: &Path, mut content: impl Read, mode: u32, sources: &[Metadata]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    io::copy(&mut content, &mut file)?;
    restrict(&file, mode, sources)
}

/// Lets nobody read `file` who could not read all of `sources`: site files hold passwords.
fn restrict(file: &File, mode: u32, sources: &[Metadata]) -> io::Result<()> {
    let mut mode = sources.iter().fold(mode, |mode, source| mode & (source.mode() | 0o200));
    if let Some(strictest) = sources.iter().min_by_key(|source| source.mode() & 0o044) {
        // Only root can give a file away. Anyone else keeps it, having been able to read the source.
        let _ = fchown(file, Some(strictest.uid()), None);
        if fchown(file, None, Some(strictest.gid())).is_err() && mode & 0o004 == 0 {
            mode &= 0o707;
        }
    }
    file.set_permissions(Permissions::from_mode(mode))
}

fn move_content(staging: &Path, out: &Path) -> io::Result<()> {
    // The marker goes first, so that an interrupted run can be repeated.
    fs::copy(staging.join(MARKER), out.join(MARKER))?;
    for old in entries(out)?.into_iter().filter(|old| old != staging && !old.ends_with("lost+found")) {
        let successor = staging.join(old.file_name().unwrap_or_default());
        if old.symlink_metadata()?.is_dir() {
            fs::remove_dir_all(old)?;
        } else if !successor.is_file() {
            fs::remove_file(old)?;
        }
    }
    entries(staging)?.iter().try_for_each(|new| fs::rename(new, out.join(new.file_name().unwrap_or_default())))
}

fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(directory)?.map(|entry| Ok(entry?.path())).collect()
}

fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}
