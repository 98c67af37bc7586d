//! `heddle configure`: the fragments and a site's configuration to a complete configuration directory.

mod output;

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::{self, PathBuf};

use anyhow::{Context, ensure};
use heddle_core::catalog::{CATALOG_FILE, Catalog};
use heddle_core::hadoop::configure::{self, Configured, JAR, Options, Role};
use heddle_core::hadoop::nodemanager::Executor;
use heddle_core::hadoop::settings::{CORE_SITE, YARN_SITE};
use heddle_service::files;
use similar::TextDiff;

use crate::input;
use crate::site_directory::SiteDirectory;

const MAX_JAR_BYTES: usize = 64 << 20;
/// Empty, except after `cargo install --git`: see build.rs.
const EMBEDDED_JAR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/heddle-yarn.jar"));

/// Writes a Hadoop configuration directory that is the site's own, with Heddle added
#[derive(clap::Args)]
pub struct Configure {
    /// Who will read the directory
    #[arg(long, value_enum)]
    role: RoleFlag,
    /// The fragments: the mounted heddle-config ConfigMap, STATE_DIR/config, or the output of `heddle render`
    #[arg(long, value_name = "DIR")]
    from: PathBuf,
    /// The site's own Hadoop configuration, which is never changed
    #[arg(long, value_name = "DIR")]
    site: PathBuf,
    /// The directory to write, for HADOOP_CONF_DIR
    #[arg(long, value_name = "DIR", required_unless_present = "diff")]
    out: Option<PathBuf>,
    /// Print what Heddle changes in the site's configuration, and write nothing
    #[arg(long)]
    diff: bool,
    /// How the NodeManager asks for devices
    #[arg(long, value_enum, default_value = "auto")]
    executor: ExecutorFlag,
    /// Offer only this resource on this NodeManager; may be repeated
    #[arg(long = "resource", value_name = "NAME")]
    resources: Vec<String>,
    /// The NodeManager's Hadoop version, which limits the stock executor to one resource before 3.5
    #[arg(long, default_value = "3.4", value_name = "X.Y", value_parser = version)]
    hadoop_version: (u32, u32),
    /// Where the daemon finds Heddle's sockets [default: /run/heddle]
    #[arg(long, value_name = "DIR", value_parser = setting_path)]
    run_dir: Option<String>,
    /// Where the daemon finds Heddle's state [default: /var/lib/heddle]
    #[arg(long, value_name = "DIR", value_parser = setting_path)]
    state_dir: Option<String>,
    /// The jar to install [default: the one built in, or heddle-yarn.jar beside this program, or in /usr/share/heddle]
    #[arg(long, env = "HEDDLE_JAR", value_name = "FILE")]
    jar: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum RoleFlag {
    /// A ResourceManager
    Rm,
    /// A NodeManager
    Nm,
    /// Whatever submits jobs: the yarn command, Spark, Flink
    Client,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ExecutorFlag {
    /// The one that fits the site
    Auto,
    /// Heddle's subclass of DefaultContainerExecutor
    Default,
    /// Heddle's subclass of LinuxContainerExecutor
    Linux,
    /// The site's Linux executor, through YARN's device framework
    Stock,
}

impl Configure {
    pub fn run(self) -> anyhow::Result<()> {
        let site = SiteDirectory::open(&self.site)?;
        let configured = configure::configure(&self.catalog()?, &site, &self.options()?)
            .with_context(|| self.site.display().to_string())?;
        if ![CORE_SITE, YARN_SITE].iter().any(|file| site.0.join(file).exists()) {
            let site = self.site.display();
            eprintln!("warning: {site} has no {CORE_SITE} or {YARN_SITE}: is it the site's HADOOP_CONF_DIR?");
        }
        configured.notes.iter().for_each(|note| eprintln!("note: {note}"));
        match self.out.as_deref().filter(|_| !self.diff) {
            Some(out) => {
                let jar = (self.role != RoleFlag::Client).then(|| self.read_jar()).transpose()?;
                output::write(&site.0, &configured, jar.as_deref(), out)
            }
            None => Ok(io::stdout().write_all(diff(&configured).as_bytes())?),
        }
    }

    fn catalog(&self) -> anyhow::Result<Catalog> {
        let path = self.from.join(CATALOG_FILE);
        let bytes = input::read(&path)
            .with_context(|| format!("--from must hold the fragments that Heddle renders: {}", path.display()))?;
        Catalog::parse(&bytes).with_context(|| path.display().to_string())
    }

    fn options(&self) -> io::Result<Options> {
        Ok(Options {
            role: match self.role {
                RoleFlag::Rm => Role::ResourceManager,
                RoleFlag::Nm => Role::NodeManager,
                RoleFlag::Client => Role::Client,
            },
            executor: match self.executor {
                ExecutorFlag::Auto => None,
                ExecutorFlag::Default => Some(Executor::Default),
                ExecutorFlag::Linux => Some(Executor::Linux),
                ExecutorFlag::Stock => Some(Executor::Stock),
            },
            resources: self.resources.clone(),
            hadoop_version: self.hadoop_version,
            run_dir: self.run_dir.clone(),
            state_dir: self.state_dir.clone(),
            directory: path::absolute(self.out.as_ref().unwrap_or(&self.site))?.display().to_string(),
        })
    }

    fn read_jar(&self) -> anyhow::Result<Cow<'static, [u8]>> {
        let jar = match &self.jar {
            Some(jar) => {
                ensure!(jar.is_file(), "--jar {}: there is no such file", jar.display());
                jar.clone()
            }
            None if !EMBEDDED_JAR.is_empty() => return Ok(EMBEDDED_JAR.into()),
            None => installed_jar()?,
        };
        Ok(files::read(&jar, MAX_JAR_BYTES)?.into())
    }
}

#[cfg(target_os = "linux")]
fn installed_jar() -> anyhow::Result<PathBuf> {
    let beside = std::env::current_exe().unwrap_or_default().with_file_name(JAR);
    heddle_discovery::portable::jar().with_context(|| {
        format!(
            "{JAR} is neither beside this program nor in /usr/share/heddle. `cargo install --path` does not bring it: \
             in the checkout, run `cp \"$(cargo jar)\" {}`, or name it with --jar",
            beside.display()
        )
    })
}

#[cfg(not(target_os = "linux"))]
fn installed_jar() -> anyhow::Result<PathBuf> {
    anyhow::bail!("only a build for Linux brings {JAR}, which a daemon needs: name it with --jar")
}

/// Shows no unchanged lines, which may hold passwords.
fn diff(configured: &Configured) -> String {
    let of_file = |(name, file): (&String, &configure::Written)| {
        let lines = TextDiff::from_lines(&file.before, &file.after);
        lines.unified_diff().context_radius(0).header(&format!("site/{name}"), &format!("out/{name}")).to_string()
    };
    configured.files.iter().map(of_file).collect()
}

fn version(text: &str) -> Result<(u32, u32), &'static str> {
    let mut numbers = text.split('.').map(|number| number.parse().ok());
    numbers.next().flatten().zip(numbers.next().flatten()).ok_or("write it as in 3.4 or 3.5.0")
}

fn setting_path(text: &str) -> anyhow::Result<String> {
    ensure!(!text.contains("${"), "Hadoop would expand ${{");
    Ok(path::absolute(text)?.display().to_string())
}
