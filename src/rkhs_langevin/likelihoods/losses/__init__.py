"""`rl.losses`: losses ℓ(u, y) of a prediction u and a target y. A line here registers a built-in one."""

from rkhs_langevin.likelihoods.loss import BY_NAME as BY_NAME
from rkhs_langevin.likelihoods.loss import Likelihood as Likelihood
from rkhs_langevin.likelihoods.loss import Loss as Loss
from rkhs_langevin.likelihoods.losses.cauchy import Cauchy as Cauchy
from rkhs_langevin.likelihoods.losses.flipped_probit import FlippedProbit as FlippedProbit
from rkhs_langevin.likelihoods.losses.logistic import Logistic as Logistic
from rkhs_langevin.likelihoods.losses.poisson import Poisson as Poisson
from rkhs_langevin.likelihoods.losses.probit import Probit as Probit
from rkhs_langevin.likelihoods.losses.pseudo_huber import PseudoHuber as PseudoHuber
from rkhs_langevin.likelihoods.losses.savage import Savage as Savage
from rkhs_langevin.likelihoods.losses.sigmoid import Sigmoid as Sigmoid
from rkhs_langevin.likelihoods.losses.squared import Squared as Squared
from rkhs_langevin.likelihoods.losses.student_t import StudentT as StudentT
from rkhs_langevin.likelihoods.losses.tukey import Tukey as Tukey
from rkhs_langevin.likelihoods.losses.welsch import Welsch as Welsch
