"""Commands that give an integral, an entropy or a divergence."""

from collections.abc import Callable
from typing import Any

import click

import pcli
from pcli import Circuit, Real
from pcli.cli.options import Decorator, circuits, command, json_option, name_list, output_option, stack
from pcli.cli.output import write_number

alpha_option = click.option("--alpha", type=float, required=True, help="The order.")
measure_options = stack(
    click.option("--raw", is_flag=True, help="Apply the formula to the circuits as they are, without normalising."),
    click.option("--restricted", is_flag=True, help="Leave out the mass of P outside the support of Q."),
    click.option("--bits", is_flag=True, help="Give information in bits instead of nats."),
)


@command("integrate")
@circuits("a")
@click.option("--log", is_flag=True, help="Print the logarithm.")
@json_option
@output_option
def integrate(a: Circuit, log: bool, as_json: bool, output: str) -> None:
    """Integrate a circuit as it is.

    Example: pcli multiply summer.pc winter.pc | pcli integrate
    """
    write_number(pcli.integrate(a, log), as_json, output, query="integrate")


def measure(function: Callable[..., Real], summary: str, example: str, *parameters: Decorator) -> click.Command:
    """The command for a query of Table 2. Its help ends with the function's own statement of what it needs."""
    name = function.__name__.replace("_", "-")

    def run(as_json: bool, output: str, **arguments: Any) -> None:
        write_number(function(**arguments), as_json, output, query=name)

    needs = " ".join((function.__doc__ or "").split())
    run.__doc__ = f"{summary}\n\n{needs}\n\nExample: pcli {name} {example}"
    return command(name)(stack(*parameters, measure_options, json_option, output_option)(run))


ONE, TWO, PAIR = circuits("p"), circuits("p", "q"), "summer.pc winter.pc"
entropy = measure(pcli.entropy, "Shannon entropy.", "summer.pc --bits", ONE)
cross_entropy = measure(pcli.cross_entropy, "Cross entropy.", PAIR, TWO)
kld = measure(pcli.kld, "Kullback-Leibler divergence.", PAIR, TWO)
renyi_entropy = measure(pcli.renyi_entropy, "Rényi entropy.", "mixture.pc --alpha 2", ONE, alpha_option)
renyi_divergence = measure(pcli.renyi_divergence, "Rényi divergence.", f"{PAIR} --alpha 0.5", TWO, alpha_option)
squared_hellinger = measure(pcli.squared_hellinger, "Squared Hellinger distance.", PAIR, TWO)
chi_squared = measure(pcli.chi_squared, "Chi-squared divergence.", PAIR, TWO)
itakura_saito = measure(pcli.itakura_saito, "Itakura-Saito divergence.", "dice.pc <(pcli uniform dice.pc)", TWO)
cauchy_schwarz = measure(pcli.cauchy_schwarz, "Cauchy-Schwarz divergence.", "mixture.pc summer.pc", TWO)
squared_loss = measure(pcli.squared_loss, "Squared difference of two densities.", "mixture.pc summer.pc", TWO)
mutual_information = measure(
    pcli.mutual_information,
    "Mutual information between two groups of variables.",
    "dice.pc --x first --y second",
    ONE,
    name_list("--x", required=True, help="One group."),
    name_list("--y", required=True, help="The other group."),
)
