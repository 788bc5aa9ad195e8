EXEMPT = {"Apriori": "It mines baskets of items, and says nothing about the rows of a matrix."}
