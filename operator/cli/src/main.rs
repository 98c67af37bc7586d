//! The `heddle` binary: every role and every command.

mod configure;
mod import;
mod input;
mod invocation;
#[cfg(target_os = "linux")]
mod linux;
mod manifests;
mod operate;
mod pick;
mod plan;
#[cfg(test)]
mod reference;
mod render;
mod site_directory;
mod table;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Manages the devices of a Hadoop YARN cluster with kubectl
#[derive(Parser)]
#[command(name = "heddle", version)]
enum Command {
    #[command(flatten)]
    Operate(Box<operate::Operate>),
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    Linux(linux::Linux),
    Configure(configure::Configure),
    Pick(pick::Pick),
    Plan(plan::Plan),
    Import(import::Import),
    Render(render::Render),
    Completion(invocation::Completion),
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let outcome = match command {
        Command::Operate(operate) => return operate.run(),
        #[cfg(target_os = "linux")]
        Command::Linux(linux) => linux.run(),
        Command::Configure(configure) => configure.run(),
        Command::Pick(pick) => pick.run(),
        Command::Plan(plan) => plan.run(),
        Command::Import(import) => import.run(),
        Command::Render(render) => render.run(),
        Command::Completion(completion) => completion.run(),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Runs `work`, and does not wait for a thread that it left stuck in a driver.
fn briefly<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    if let Some(completions) = invocation::completions(&arguments) {
        print!("{completions}");
        return ExitCode::SUCCESS;
    }
    match run(Command::parse_from(invocation::command_first(arguments))) {
        Ok(status) => status,
        // The reader has seen enough, as `head` does.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
