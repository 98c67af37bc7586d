//! `heddle pick`: the agent's choice of devices, on a pasted topology.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use heddle_core::document;
use heddle_core::topology::Topology;
use heddle_core::topology::matrix::Matrix;
use heddle_crds::Strategy;
use serde_json::json;

use crate::input;

/// Shows which GPUs of a machine a container would get
#[derive(clap::Args)]
pub struct Pick {
    /// The output of `nvidia-smi topo -m`, or - for standard input
    #[arg(long, value_name = "FILE")]
    topology: PathBuf,
    /// How many GPUs the container asks for
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// The GPUs that are free, such as 0,2,5 [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = |gpu: &str| gpu.trim().parse::<usize>())]
    free: Option<Vec<usize>>,
    /// Pack takes the best-connected set, and Spread the opposite
    #[arg(long, default_value = "Pack", ignore_case = true, value_parser = strategy())]
    strategy: Strategy,
    /// Print for programs instead of people
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

fn strategy() -> impl TypedValueParser<Value = Strategy> {
    PossibleValuesParser::new(["Pack", "Spread"])
        .map(|name| if name.eq_ignore_ascii_case("Pack") { Strategy::Pack } else { Strategy::Spread })
}

impl Pick {
    pub fn run(self) -> anyhow::Result<()> {
        let matrix = self.read().with_context(|| self.topology.display().to_string())?;
        let free = self.free_in(&matrix)?;
        let chosen = Topology::of(&matrix.devices())
            .choose(&free, self.count as usize, self.strategy)
            .with_context(|| format!("cannot pick {} GPUs when only {} are free", self.count, free.len()))?;

        let numbers = |set: &[usize]| set.iter().map(|&at| matrix.gpus[at].number).collect::<Vec<_>>();
        let text = match self.output {
            Some(_) => {
                format!("{}\n", json!({"devices": numbers(&chosen), "free": numbers(&free), "strategy": self.strategy}))
            }
            None => draw(&matrix, &free, &chosen),
        };
        Ok(io::stdout().write_all(text.as_bytes())?)
    }

    fn read(&self) -> anyhow::Result<Matrix> {
        Ok(Matrix::parse(&document::text(&input::read(&self.topology)?)?)?)
    }

    /// The positions of the free GPUs in the matrix.
    fn free_in(&self, matrix: &Matrix) -> anyhow::Result<Vec<usize>> {
        let Some(numbers) = &self.free else { return Ok((0..matrix.gpus.len()).collect()) };
        let mut free = Vec::new();
        for &number in numbers {
            let at = matrix.gpus.iter().position(|gpu| gpu.number == number);
            let at = at.with_context(|| format!("--free names GPU{number}, which is not in the matrix"))?;
            ensure!(!free.contains(&at), "--free names GPU{number} twice");
            free.push(at);
        }
        free.sort_unstable();
        Ok(free)
    }
}

/// The matrix, with the chosen GPUs starred and the links between them in brackets.
fn draw(matrix: &Matrix, free: &[usize], chosen: &[usize]) -> String {
    let is_chosen = |at: usize| chosen.binary_search(&at).is_ok();
    let name = |at: usize| format!("{}GPU{}", if is_chosen(at) { '*' } else { ' ' }, matrix.gpus[at].number);
    let has_numa = matrix.gpus.iter().any(|gpu| gpu.numa_node.is_some());
    let line = |cells: Vec<String>| {
        cells.iter().map(|cell| format!("{cell:8}")).collect::<String>().trim_end().to_owned() + "\n"
    };

    let header = [String::new()].into_iter().chain((0..matrix.gpus.len()).map(name));
    let mut text = line(header.chain(has_numa.then(|| " NUMA".to_owned())).collect());
    for (row, gpu) in matrix.gpus.iter().enumerate() {
        let cell = |(column, cell): (usize, &String)| match is_chosen(row) && is_chosen(column) {
            true => format!("[{cell}]"),
            false => format!(" {cell}"),
        };
        let numa_node = has_numa.then(|| gpu.numa_node.map_or(" -".to_owned(), |node| format!(" {node}")));
        let state = free.binary_search(&row).is_err().then(|| " in use".to_owned());
        let cells = [name(row)].into_iter().chain(gpu.cells.iter().enumerate().map(cell));
        text += &line(cells.chain(numa_node).chain(state).collect());
    }
    let names: Vec<_> = chosen.iter().map(|&at| format!("GPU{}", matrix.gpus[at].number)).collect();
    text + &format!("\nChosen: {}\n", names.join(", "))
}
